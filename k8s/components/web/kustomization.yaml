# The HTTP API and the browser app, on port 8443 of the gateway. Needs the gateway component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - deployment.yaml
  - route.yaml
  - network-policy.yaml
patches:
  # A listener of its own, since a GRPCRoute and an HTTPRoute cannot share a host name on one.
  - target: {kind: Gateway, name: pagestream}
    patch: |
      - op: add
        path: /spec/listeners/-
        value:
          name: web
          protocol: HTTPS
          port: 8443
          tls: {mode: Terminate, certificateRefs: [{name: pagestream-gateway-tls}]}
