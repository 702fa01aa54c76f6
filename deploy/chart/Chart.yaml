apiVersion: v2
name: headrace
description: A durable workflow engine for webhooks and events
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
