package bundle

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestSecretsAreNamedAndTheirPatternsLeaveThemOut(t *testing.T) {
	const key = "-----BEGIN RSA PRIVATE KEY-----\r\nabc"
	dir := t.TempDir()
	secrets := []string{".env", "a [1]/.env.production", "certs/server.pem", "google.json", "key.TXT"}
	for name, content := range map[string]string{
		secrets[0]: "A=1", secrets[1]: "A=1", secrets[2]: key, secrets[3]: `{"private_key": "` + key, secrets[4]: key,
		".env.example": "A=", "cacert.pem": "-----BEGIN CERTIFICATE-----", "main.py": "marker = '" + key, "lib/server.pem": "",
	} {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	var patterns []string
	for _, want := range [][]string{secrets, nil} {
		b, err := Open(t.Context(), dir, patterns, nil)
		if err != nil || b.Close() != nil || !slices.Equal(b.Secrets, want) {
			t.Fatalf("with %q, got %+v, %v", patterns, b, err)
		}
		for _, name := range b.Secrets {
			patterns = append(patterns, PatternFor(name))
		}
	}
}
