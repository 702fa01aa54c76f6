{{- range $c := include "headrace.components" . | fromYaml }}
{{- with $c.offers }}
---
apiVersion: v1
kind: Service
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
spec:
  selector: {{ toJson $c.selector }}
  ports:
    {{- range . }}
    - name: {{ . }}
      port: {{ index $c . }}
      targetPort: {{ . }}
      appProtocol: {{ $.Values.tlsSecretName | empty | ternary . "https" }}
    {{- end }}
{{- end }}
{{- end }}
