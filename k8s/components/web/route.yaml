apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
    - {name: pagestream, sectionName: web}
  rules:
    - backendRefs:
        - {name: web, port: 8050}
      # An answer takes as long as its document does, and an event stream longer.
      timeouts: {request: 0s}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: web
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: pagestream, sectionName: web}
  timeout:
    http:
      streamIdleTimeout: 24h
  # A session's id may have a slash.
  path:
    escapedSlashesAction: KeepUnchanged
