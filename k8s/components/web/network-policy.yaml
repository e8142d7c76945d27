apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: web
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pagestream-web
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: envoy-gateway-system
      ports:
        - port: http
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - port: 50051
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: pagestream-from-web
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: pagestream
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: pagestream-web
      ports:
        - port: grpc
