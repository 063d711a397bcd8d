{{- $name := printf "%s-%s" .Release.Name .Chart.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      {{- with .Values.where }}
      nodeSelector: {{- tpl . $ | nindent 8 }}
      {{- end }}
      {{- with .Values.global.endures | default .Values.endures }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.global.rank }}
      priorityClassName: {{ . }}
      {{- end }}
      containers:
        - name: press
          image: example.com/press:1
          resources: {{- index .Values "force-needed" | toYaml | nindent 12 }}
