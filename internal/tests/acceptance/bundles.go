package acceptance

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"

	"rollcall/internal/tests/acceptance/probes"
)

const appSpec = `version: 0.0
os: linux
hooks:
  ApplicationStart:
    - location: start.sh
      timeout: 3600
      runas: root
`

// serveScript answers the load balancer's health check. Amazon Linux 2023 has Python.
const serveScript = `#!/bin/bash
set -eu
mkdir -p /srv/shop
echo "$DEPLOYMENT_ID" >/srv/shop/index.html
systemctl is-active --quiet shop || systemd-run --unit shop python3 -m http.server --directory /srv/shop 80
`

// probeScript takes long enough for a probe to see the install under way, and to tag the other hosts.
const probeScript = `#!/bin/bash
set -eu
case " %s " in *" $DEPLOYMENT_GROUP_NAME "*) sleep 3500 ;; esac
sleep 40
metadata=http://169.254.169.254/latest
token=$(curl -fsS -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' $metadata/api/token)
test "$(curl -sS -H "X-aws-ec2-metadata-token: $token" $metadata/meta-data/tags/instance/%s)" != yes
`

// writeBundles makes CodeDeploy's revisions, and returns their paths by key.
func (r *run) writeBundles() (map[string]string, error) {
	var hanging string
	for _, p := range probes.All {
		if p.Group != nil && p.Group.Hangs {
			hanging += " " + p.Name
		}
	}
	probe := fmt.Sprintf(probeScript, hanging, probes.FailTag)
	paths := map[string]string{}
	for key, script := range map[string]string{
		probes.First: probe, probes.Second: probe, application + "/1.zip": serveScript, application + "/2.zip": serveScript,
	} {
		var bundle bytes.Buffer
		archive := zip.NewWriter(&bundle)
		err := errors.Join(add(archive, "appspec.yml", appSpec), add(archive, "start.sh", script+"# "+key+"\n"), archive.Close())
		paths[key] = r.path("bundles", key)
		if err := errors.Join(err, write(paths[key], bundle.Bytes())); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func add(archive *zip.Writer, name, content string) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.WriteString(entry, content)
	}
	return err
}
