apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      nodeSelector: {{ toJson .Values.site }}
      containers:
        - name: app
          image: example.com/app:1
          resources:
            requests:
              cpu: {{ .Values.share | quote }}
