apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-random
stringData:
  password: {{ .Values.basket.password | quote }}
  salt: {{ randAlphaNum 12 | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-picker
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  {{- with include "orchard.rollout" (.Values.basket.pickingStrategy | default dict) }}
  strategy: {{- . | nindent 4 }}
  {{- end }}
  selector:
    matchLabels: {app: {{ .Release.Name }}-picker}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}-picker}
    spec:
      {{- include "orchard.placement" .Values.basket | nindent 6 }}
      containers:
        - name: ladder
          image: example.com/ladder:1
        - name: picker
          image: example.com/picker:1
          resources:
            requests:
              cpu: {{ .Values.basket.appetite.millicores }}m
