#!/bin/sh
# Makes the daemon's user and folders. It is safe to run again.
set -eu
PATH=$PATH:/usr/sbin:/sbin
getent group rollcall >/dev/null || groupadd --system rollcall
getent passwd rollcall >/dev/null ||
  useradd --system --gid rollcall --no-create-home --home-dir /var/lib/rollcall --shell /bin/false rollcall
mkdir -p /etc/rollcall
install -d -m 750 -o rollcall -g rollcall /var/lib/rollcall
