# The gpu overlay, for AMD cards. Its image comes from the same Dockerfile. See docs/operations.md.
# It has not been run on a cluster or a GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../gpu
images:
  - name: registry.example.com/pagestream-gpu
    newName: registry.example.com/pagestream-rocm
    newTag: 0.3.0
patches:
  - path: deployment.yaml
