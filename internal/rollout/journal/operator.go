package journal

import (
	"cmp"
	"os"
	"os/user"

	"rollcall/internal/text"
)

// These bound what is stored in every lease and journal.
const (
	MaxOperator = 200
	maxJobURL   = 500
)

// Job is the CI job that began a rollout.
type Job struct {
	URL    string `json:"job_url,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// WhoRuns reads from the environment who runs this process, and in which job of GitHub Actions or GitLab CI.
func WhoRuns(getenv func(string) string) (operator string, job Job) {
	var actor string
	switch {
	case getenv("GITHUB_ACTIONS") != "" && getenv("GITHUB_RUN_ID") != "":
		server := cmp.Or(getenv("GITHUB_SERVER_URL"), "https://github.com")
		actor = getenv("GITHUB_ACTOR")
		job = Job{server + "/" + getenv("GITHUB_REPOSITORY") + "/actions/runs/" + getenv("GITHUB_RUN_ID"), getenv("GITHUB_SHA")}
	case getenv("GITLAB_CI") != "":
		actor, job = getenv("GITLAB_USER_LOGIN"), Job{getenv("CI_JOB_URL"), getenv("CI_COMMIT_SHA")}
	}
	job = Job{text.Head(job.URL, maxJobURL), text.Head(job.Commit, MaxOperator)}
	if me, err := user.Current(); err == nil {
		actor = cmp.Or(actor, me.Username)
	}
	host, _ := os.Hostname() // "" is handled
	return cmp.Or(getenv("ROLLCALL_OPERATOR"), cmp.Or(actor, "unknown")+"@"+cmp.Or(host, "unknown")), job
}
