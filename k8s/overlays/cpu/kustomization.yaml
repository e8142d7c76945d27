# A trial without a GPU or any operator, with its own PostgreSQL and S3. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pagestream
resources:
  - ../../base
  - postgres.yaml
  - s3.yaml
  - network-policy.yaml
images:
  - {name: pagestream, newName: pagestream-cpu, newTag: 0.3.0}
patches:
  - path: deployment.yaml
configMapGenerator:
  - name: pagestream-settings
    behavior: merge
    literals:
      - PAGESTREAM_ENGINE=pipeline
      - PAGESTREAM_DEVICE=cpu
      - PAGESTREAM_TAIL_CACHE_MIB=256
      # A trial cluster may have no way out. Without this line, each new pod downloads PP-OCR.
      - PAGESTREAM_RECOGNIZER=tesseract
secretGenerator:
  # These passwords are public, so only the network policy guards the trial's store.
  - name: pagestream-store
    literals:
      - PAGESTREAM_DATABASE=postgresql://postgres:trial@postgres/postgres
      - PAGESTREAM_BLOBS=s3://pagestream
      - POSTGRES_PASSWORD=trial
      - AWS_ENDPOINT=http://s3:8333
      - AWS_REGION=us-east-1
      - AWS_ACCESS_KEY_ID=trial
      - AWS_SECRET_ACCESS_KEY=trial
