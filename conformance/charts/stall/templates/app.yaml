apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.password | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      {{- if .Values.nodeSelector }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      {{- end }}
      containers:
        - name: app
          image: registry.example/app:{{ .Values.tag }}
          ports:
            - containerPort: 8080
          env:
            - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
          resources:
            requests:
              cpu: {{ .Values.cpu | quote }}
