{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $all := include "headrace.components" . | fromYaml }}
{{- $release := dict "podSelector" (dict "matchLabels" (omit $all.intake.selector "app.kubernetes.io/component")) }}
{{- range $c := $all }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
spec:
  podSelector: {matchLabels: {{ toJson $c.selector }}}
  {{- $confined := or $c.egress (eq $c.name "console") }}
  policyTypes: [Ingress{{ if $confined }}, Egress{{ end }}]
  # A rule with no peers would let everyone in, so none is written.
  ingress:
    {{- with $c.offers }}
    - from: {{ prepend $policy.clients $release | toJson }}
      ports:
        {{- range . }}
        - port: {{ index $c . }}
        {{- end }}
    {{- end }}
    {{- with concat $policy.monitoring (empty $c.paths | ternary (list) $policy.ingressController) }}
    - from: {{ toJson . }}
      ports: [{port: {{ $c.http }}}]
    {{- end }}
  {{- if $confined }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: [{{ toJson $release }}]
      ports: [{port: {{ $all.intake.grpc }}}, {port: {{ $all.scheduler.grpc }}}]
    {{- range $c.egress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
