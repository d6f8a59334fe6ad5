apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [workloads.yaml, server.yaml, caddy.yaml]
images:
  - name: talos
    newName: localhost/talos # Your build of deploy/Containerfile. Name it in cloud.toml too.
configMapGenerator:
  - name: talos-cloud
    namespace: talos
    files: [cloud.toml]
  - name: caddy
    namespace: talos
    files: [Caddyfile]
  - name: caddy-variables
    namespace: talos
    literals: [TALOS_DOMAIN=talos.example.com, TALOS_SERVER=talos-cloud]
