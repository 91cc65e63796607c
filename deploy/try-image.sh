#!/bin/sh
# Builds the image, and runs the demo in it with as few rights as the chart gives. `make image` calls it.
set -eu
engine=$1 image=$2
shift 2
"$engine" build "$@" --file deploy/Dockerfile --tag "$image" .
if [ "$engine" != buildah ]; then
  exec "$engine" run --rm --read-only --tmpfs /tmp --network none --cap-drop ALL \
    --security-opt no-new-privileges "$image" demo
fi

# Buildah has no read-only root. But the image's user owns only its home, so that is covered by a read-only folder.
empty=$(mktemp -d)
chmod 755 "$empty"
container=$(buildah from --pull-never "$image")
trap 'buildah rm "$container" >/dev/null; rmdir "$empty"' EXIT
buildah run --volume "$empty:/var/lib/hardness-monitor:ro" "$container" -- sh /opt/hardness-monitor/entrypoint.sh demo
