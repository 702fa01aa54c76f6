{{- range $c := include "headrace.components" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
spec:
  {{- if not $c.autoscaling.enabled }}
  replicas: {{ int $c.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector: {matchLabels: {{ toJson $c.selector }}}
  template: {{- include "headrace.pod" (list $ $c) | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $c.maxUnavailable }}
  # No pod is ready while the database is away, and that must not keep a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ toJson $c.selector }}}
{{- if $c.autoscaling.enabled }}
{{- if or (lt (int $c.replicas) 1) (lt (int $c.autoscaling.maxReplicas) (int $c.replicas)) }}
{{- fail (printf "%s is autoscaled, so its replicas must be from 1 to its autoscaling.maxReplicas" $c.name) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "headrace.metadata" $c | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ quote $c.fullName }}}
  minReplicas: {{ int $c.replicas }}
  maxReplicas: {{ int $c.autoscaling.maxReplicas }}
  metrics: {{ toJson $c.autoscaling.metrics }}
{{- end }}
{{- end }}
