{{/* A container's variables. Each component gets only the secrets that it needs. */}}
{{- define "headrace.env" -}}
{{- $root := index . 0 }}
{{- $c := index . 1 }}
{{- $values := $root.Values }}
{{- $plain := deepCopy $values.settings }}
{{- $secret := dict }}

{{- if has "database" $c.stores }}
  {{- $_ := set $secret "HEADRACE_DATABASE_URL" $values.secrets.databaseUrl }}
{{- end }}
{{- if has "nats" $c.stores }}
  {{- $_ := set $secret "HEADRACE_NATS_URL" $values.secrets.natsUrl }}
{{- end }}
{{- with $c.token }}
  {{- $_ := set $secret "HEADRACE_TOKEN" (index $values.secrets .) }}
{{- end }}

{{- if $c.http }}
  {{- $_ := set $secret "HEADRACE_TOKENS" (index $values.secrets (empty $c.worker | ternary "tokens" "workerMetricsTokens")) }}
  {{- $_ := set $plain "HEADRACE_HOST" (default "0.0.0.0" $plain.HEADRACE_HOST) }}
  {{- $_ := set $plain "HEADRACE_GRPC_PORT" (int $c.grpc) }}
  {{- $_ := set $plain "HEADRACE_HTTP_PORT" (int $c.http) }}
  {{- $_ := set $plain "HEADRACE_PUBLIC_URL" $values.publicUrl }}
  {{- $facts := include "headrace.facts" $root | fromYaml }}
  {{- range list "intake" "scheduler" }}
    {{- $address := printf "%s-%s.%s.svc:%d" $root.Release.Name . $root.Release.Namespace (int (index $facts . "grpc")) }}
    {{- $_ := set $plain (printf "HEADRACE_%s_ADDRESS" (upper .)) $address }}
  {{- end }}
  {{- if $values.tlsSecretName }}
    {{- $_ := set $plain "HEADRACE_TLS_CA" "/etc/headrace/tls/ca.crt" }}
    {{- if not $c.worker }}
      {{- $_ := set $plain "HEADRACE_TLS_CERT" "/etc/headrace/tls/tls.crt" }}
      {{- $_ := set $plain "HEADRACE_TLS_KEY" "/etc/headrace/tls/tls.key" }}
    {{- end }}
  {{- end }}
{{- end }}

{{- with $c.stopDelay }}
  {{- $_ := set $plain "HEADRACE_STOP_DELAY" (printf "%ds" (int .)) }}
{{- end }}
{{- if has $c.name (list "console" "conductor") }}
  {{- $inside := print $c.fullName "." $root.Release.Namespace }}
  {{- $hosts := list $c.ingress.host $plain.HEADRACE_ALLOWED_HOSTS $c.fullName $inside (print $inside ".svc") (print $inside ".svc.cluster.local") }}
  {{- $_ := set $plain "HEADRACE_ALLOWED_HOSTS" (compact $hosts | join ",") }}
{{- end }}
{{- if $c.worker }}
  {{- $_ := set $plain "HEADRACE_BUILD" (splitList "/" $c.image | last) }}
  {{- with $c.concurrency }}
    {{- $_ := set $plain "HEADRACE_CONCURRENCY" (int .) }}
  {{- end }}
{{- end }}

{{- range $c.env }}
  {{- $_ := unset $plain .name }}
  {{- $_ := unset $secret .name }}
- {{ toJson . }}
{{- end }}
{{- range $name, $value := $plain }}
- {name: {{ quote $name }}, value: {{ toString $value | toJson }}}
{{- end }}
{{- range $name, $reference := $secret }}
- {name: {{ $name }}, valueFrom: {secretKeyRef: {{ toJson $reference }}}}
{{- end }}
{{- end }}
