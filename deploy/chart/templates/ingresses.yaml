{{- range $c := include "headrace.components" . | fromYaml }}
{{- if dig "ingress" "enabled" false $c }}
{{- if and (eq $c.name "intake") (not (regexMatch "^https://[^/]+/?$" $.Values.publicUrl)) }}
{{- fail "intake's Ingress serves https://HOST, so publicUrl must be that, with no path; change it, or bring your own Ingress" }}
{{- end }}
{{- if and $.Values.networkPolicy.enabled (not $.Values.networkPolicy.ingressController) }}
{{- fail (printf "the network policy would shut the ingress controller out of %s; select its pods in networkPolicy.ingressController" $c.name) }}
{{- end }}
{{- $host := include "headrace.host" (list $ $c) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
  {{- with $c.ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $c.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $c.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range $c.paths }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service: {name: {{ quote $c.fullName }}, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
