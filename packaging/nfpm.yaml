# scripts/dist.sh runs nfpm in a folder where it has gathered these files.
name: rollcall
arch: ${PACKAGE_ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: The rollcall authors
description: Safe rollouts on AWS for Terraform teams
contents:
  - { src: rollcall, dst: /usr/bin/rollcall, file_info: { mode: 0755 } }
  - { src: rollcalld, dst: /usr/bin/rollcalld, file_info: { mode: 0755 } }
  - { src: rollcalld.service, dst: /usr/lib/systemd/system/rollcalld.service, file_info: { mode: 0644 } }
  - { src: THIRD_PARTY_NOTICES.txt, dst: /usr/share/doc/rollcall/THIRD_PARTY_NOTICES.txt, file_info: { mode: 0644 } }
  - { dst: /etc/rollcall, type: dir, file_info: { mode: 0755 } }
  - { src: rollcalld.hcl, dst: /etc/rollcall/rollcalld.hcl, type: config|noreplace, file_info: { mode: 0644 } }
scripts:
  preinstall: account.sh
  postinstall: postinstall.sh
  preremove: preremove.sh
  postremove: postremove.sh
