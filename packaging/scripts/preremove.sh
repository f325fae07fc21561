#!/bin/sh
# dpkg passes "remove", and rpm 0, unless this is an upgrade.
set -eu
case $1 in
remove | 0)
  if [ -d /run/systemd/system ]; then systemctl stop rollcalld.service; fi
  systemctl disable rollcalld.service
  if [ -d /var/lib/rollcall ]; then mkdir /var/lib/rollcall/.removed || true; fi
  ;;
esac
