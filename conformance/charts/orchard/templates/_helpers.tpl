{{- define "orchard.rollout" -}}
{{- if eq (toString .type) "RollingUpdate" -}}
{{ toYaml (pick . "type" "rollingUpdate") }}
{{- end -}}
{{- end }}

{{- define "orchard.placement" -}}
nodeSelector: {{- toYaml .ground | nindent 2 }}
tolerations:
  - {key: built-in, operator: Exists}
  {{- range .putsUpWith }}
  - {{ toJson . }}
  {{- end }}
{{- with .rank }}
priorityClassName: {{ . }}
{{- end }}
{{- end }}
