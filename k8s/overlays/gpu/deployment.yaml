apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagestream
spec:
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: server
          resources:
            # The memory includes /dev/shm.
            requests: {cpu: "12", memory: 48Gi, ephemeral-storage: 40Gi}
            limits: {memory: 48Gi, nvidia.com/gpu: 1}
          volumeMounts:
            - {name: tls, mountPath: /etc/pagestream/tls, readOnly: true}
      volumes:
        - name: shm
          emptyDir: {sizeLimit: 20Gi}
        - name: tls
          secret: {secretName: pagestream-tls, defaultMode: 0440}
