# Production: one NVIDIA GPU to a pod, with your own PostgreSQL and S3. See docs/operations.md.
# It has not been run on a cluster or a GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pagestream
resources:
  - ../../base
  - model-cache.yaml
components:
  - ../../components/monitoring
  - ../../components/autoscaling
  - ../../components/gateway
  - ../../components/web
images:
  - {name: pagestream, newName: registry.example.com/pagestream-gpu, newTag: 0.3.0}
patches:
  - path: deployment.yaml
configMapGenerator:
  - name: pagestream-settings
    behavior: merge
    literals:
      # Named, so that a pod that finds no GPU fails instead of choosing another model.
      - PAGESTREAM_MODEL=baidu/Unlimited-OCR-2
      - PAGESTREAM_DEVICE=cuda
      - PAGESTREAM_SERVER_CERT=/etc/pagestream/tls/tls.crt
      - PAGESTREAM_SERVER_KEY=/etc/pagestream/tls/tls.key
      # The size of /dev/shm. Windows wait while their images and tails would not fit.
      - PAGESTREAM_SHM_MIB=20480
      # Compiled kernels, so that only the first pod waits for them.
      - SGLANG_CACHE_DIR=/var/cache/models/sglang
      # The default would count the node's cores, not the pod's. These render and check pages.
      - PAGESTREAM_RENDER_WORKERS=8
