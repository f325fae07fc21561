#!/bin/sh
# dpkg passes "configure" and any earlier version; rpm, the number of versions installed.
set -eu
# dpkg names an earlier version after a removal too, so preremove leaves a mark.
removed=/var/lib/rollcall/.removed
if [ "$1" = 1 ] || [ "$1:${2:-}" = configure: ] || [ -e "$removed" ]; then
  systemctl enable rollcalld.service
  rm -rf "$removed"
fi
# A first install does not start the daemon, which has no settings yet.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  systemctl --no-block try-restart rollcalld.service
fi
