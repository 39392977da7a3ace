# The first step leaves processes in the background, and the second is still running when the signal comes.
from: ../../scenarios/reference/chart
to: ../../scenarios/reference/chart
# Runs that share a cluster need a name for each build.
set: [image=midflight.local/lingering-shop]
images:
  - {name: "midflight.local/lingering-shop:${{ appVersion }}", go: ../../scenarios/reference/app}
targets: ["web:http"]
before:
  - run:
      - sh
      - -c
      - |
        sleep 600 & echo $! >>"$NOTES/ids"
        setsid sleep 600 & echo $! >>"$NOTES/ids"
        env -i /bin/sleep 600 & echo $! >>"$NOTES/ids"
  - run:
      - sh
      - -c
      - |
        timeout 600 sleep 600 & echo $! >>"$NOTES/ids"
        echo "$MIDFLIGHT_NAMESPACE" >"$NOTES/partial"
        mv "$NOTES/partial" "$NOTES/namespace"
        wait
