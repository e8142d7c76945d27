apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  # It holds no state.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: pagestream-web
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pagestream-web
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: web
          image: pagestream
          command: [pagestream, web]
          args:
            - --listen=0.0.0.0:8050
            - --server=pagestream.pagestream.svc:50051
            - --tls-ca=/etc/pagestream/ca/ca.crt
          ports:
            - {name: http, containerPort: 8050}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          readinessProbe:
            httpGet: {path: /icon.svg, port: http}
          lifecycle:
            preStop:
              sleep: {seconds: 10}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            # Uploads pass through it.
            - {name: tmp, mountPath: /tmp}
            - {name: ca, mountPath: /etc/pagestream/ca, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: ca
          configMap: {name: pagestream-ca}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app.kubernetes.io/name: pagestream-web
  ports:
    - {name: http, port: 8050, targetPort: http}
