apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: pagestream
spec:
  gatewayClassName: eg
  listeners:
    - name: grpc
      protocol: HTTPS
      port: 443
      tls:
        mode: Terminate
        certificateRefs:
          - name: pagestream-gateway-tls
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  name: pagestream
spec:
  parentRefs:
    - {name: pagestream, sectionName: grpc}
  rules:
    - backendRefs:
        - {name: pagestream, port: 50051}
---
apiVersion: gateway.networking.k8s.io/v1
kind: BackendTLSPolicy
metadata:
  name: pagestream
spec:
  targetRefs:
    - {group: "", kind: Service, name: pagestream}
  validation:
    hostname: pagestream.pagestream.svc
    caCertificateRefs:
      - {group: "", kind: ConfigMap, name: pagestream-ca}
