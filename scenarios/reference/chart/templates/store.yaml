{{- if .Values.store.enabled }}
{{- $postgres := eq .Values.store.database "postgres" }}
{{- $env := dict "ROLE" "store" "DRIVER" "sqlite" "DATABASE" "file:/data/shop.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)" }}
{{- if $postgres }}{{ $env = dict "ROLE" "store" "DRIVER" "pgx" "DATABASE" "host=database user=postgres sslmode=disable connect_timeout=10" }}{{ end }}
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  selector: {app.kubernetes.io/name: store}
  ports:
    - {name: http, port: 80, targetPort: 8080}
---
{{ include "shop.deployment" (dict "name" "store" "strategy" "RollingUpdate") }}
    spec:
      automountServiceAccountToken: false
      volumes:
        # On the node, so that it outlasts a pod with no volume provisioner.
        - name: data
          hostPath: {path: /var/lib/shop/{{ .Release.Namespace }}, type: DirectoryOrCreate}
      containers:
        {{- include "shop.container" (dict "root" $ "env" (merge $env .Values.store.env)) | nindent 8 }}
            {{- if $postgres }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
            {{- end }}
          volumeMounts:
            - {name: data, mountPath: /data}
        {{- if .Values.store.sidecar }}
        - name: tools
          image: {{ .Values.store.postgresImage }}
          imagePullPolicy: Never
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          volumeMounts:
            - {name: data, mountPath: /data}
        {{- end }}
{{- if $postgres }}
---
apiVersion: v1
kind: Secret
metadata:
  name: database
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) (lookup "v1" "Secret" .Release.Namespace "database") }}
---
apiVersion: v1
kind: Service
metadata:
  name: database
spec:
  selector: {app.kubernetes.io/name: database}
  ports:
    - {name: postgres, port: 5432}
---
{{ include "shop.deployment" (dict "name" "database" "strategy" "Recreate") }}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 65534}
      volumes:
        - {name: data, emptyDir: {}}
      containers:
        - name: postgres
          image: {{ .Values.store.postgresImage }}
          imagePullPolicy: Never
          command:
            - sh
            - -ec
            - |
              PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
              echo "$PASSWORD" >/data/password
              [ -d /data/db ] || initdb --no-sync --no-locale --username postgres --pwfile /data/password --auth scram-sha-256 /data/db
              echo 'host all all all scram-sha-256' >/data/db/pg_hba.conf
              exec postgres -D /data/db -c listen_addresses='*' -c unix_socket_directories= -c fsync=off -c jit=off
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          resources:
            requests: {cpu: 25m}
          readinessProbe:
            tcpSocket: {port: 5432}
            periodSeconds: 1
          volumeMounts:
            - {name: data, mountPath: /data}
{{- end }}
{{- end }}
