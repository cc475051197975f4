apiVersion: v2
name: driftless
description: A GitOps controller for AWS Lambda, CloudFormation and SSM parameters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gitops, aws, lambda]
