# Built from deploy/Dockerfile and pushed to your registry, with a tag or a digest. Required.
image: ""
# Where people and providers reach intake, such as https://hooks.example.com. Required.
publicUrl: ""

# Keys of Secrets that you make. The chart holds no secret itself.
secrets:
  databaseUrl: {name: headrace, key: database-url}
  natsUrl: {name: headrace, key: nats-url}
  # The list for HEADRACE_TOKENS. One entry must have the role deliver.
  tokens: {name: headrace, key: tokens}
  # The secrets of two of its entries.
  workerToken: {name: headrace, key: worker-token}
  conductorToken: {name: headrace, key: conductor-token}
  # A list of just the token that reads metrics. Steps can see what a worker can, so it never gets the whole list.
  workerMetricsTokens: {name: headrace, key: worker-metrics-tokens, optional: true}

# Variables for every pod, as strings, such as HEADRACE_EXECUTION_RETENTION: 30d.
settings: {}

# A Secret with tls.crt, tls.key and ca.crt, naming the Services. Every service then takes only TLS.
tlsSecretName: ""

# How long a stopping service goes on serving, while its Service and the ingress controller let go of it.
stopDelaySeconds: 10

# Each service, each worker and the migration starts from these, and may set any of them itself.
defaults:
  replicas: 2
  resources:
    # A process uses one core at most, so CPU needs no limit.
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  # From `replicas` up to maxReplicas.
  autoscaling:
    enabled: false
    maxReplicas: 6
    metrics:
      - type: Resource
        resource:
          name: cpu
          target: {type: Utilization, averageUtilization: 100}
  # For its disruption budget.
  maxUnavailable: 1
  # NetworkPolicy rules. Given any, it can reach only those, DNS, intake and the scheduler.
  egress: []
  # OpenShift assigns its own ids: set these to null there.
  podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
  # With none, pods run as the namespace's default account. Neither gets a token for the Kubernetes API.
  serviceAccountName: ""
  imagePullSecrets: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

migration:
  enabled: true
  deadlineSeconds: 1800

# Give it the variables that sources name in secret_env, with env or envFrom.
intake:
  # For the host of publicUrl. Each ingress also takes className, annotations and tlsSecretName.
  ingress: {enabled: false}

scheduler: {}

retention:
  replicas: 1
  resources:
    requests: {cpu: 100m}

console:
  enabled: false
  resources:
    requests: {cpu: 100m}
  ingress: {enabled: false, host: ""}

# Its image must be built with EXTRAS=conductor, and its token needs the roles work, deliver and operate.
conductor:
  enabled: false
  ingress: {enabled: false, host: ""}

# A Deployment for each, as in:
#   orders:
#     image: registry.example.com/orders:41
#     app: app.py
#     concurrency: 256
#     longestStepSeconds: 300    # how long a stopping worker may wait for its steps
workers: {}

# Who may connect, besides the release's own pods. Each is a list of NetworkPolicy peers.
networkPolicy:
  enabled: true
  # To the APIs.
  clients:
    - podSelector:
        matchLabels: {headrace-client: "true"}
  # To the HTTP ports that have an Ingress.
  ingressController: []
  # To every HTTP port, for /metrics.
  monitoring: []
