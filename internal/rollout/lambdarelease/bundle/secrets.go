package bundle

import (
	"archive/zip"
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	secretName = regexp.MustCompile(
		`(^|/)(\.env(rc|\.[^/]+)?|\.netrc|\.git-credentials|\.aws/credentials|[^/]+\.(env|p12|pfx|ppk|tfstate|tfstate\.backup))$`)
	// template matches the files that only show which variables there are.
	template = regexp.MustCompile(`\.(example|sample|template|dist)$`)
	// secretContent is a private key on a line of its own or in a service account's JSON, or a token for npm.
	secretContent = regexp.MustCompile(
		`(?m)(^|"private_key": *")-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----|^//\S+:_authToken=[^$\s]`)
)

// maxKeyFile is larger than a key with its chain of certificates.
const maxKeyFile = 32 << 10

// findSecrets goes by names, and by the content of small files. Many a harmless file ends in .pem.
func (b *Bundle) findSecrets() error {
	archive, err := zip.NewReader(b.File, b.Size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		secret := secretName.MatchString(entry.Name) && !template.MatchString(entry.Name)
		if entry.UncompressedSize64 <= maxKeyFile {
			content, err := contentOf(entry)
			if err != nil {
				return err
			}
			secret = secret || secretContent.Match(content)
		}
		if secret {
			b.Secrets = append(b.Secrets, entry.Name)
		}
	}
	return nil
}

func contentOf(entry *zip.File) ([]byte, error) {
	file, err := entry.Open()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}

// PatternFor returns the pattern that excludes one file, and no other.
func PatternFor(name string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(name)
}
