package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

const (
	agentTimeout = 2 * time.Second
	// Stopped tasks linger in the agent's list for hours.
	maxAgentReply = 8 << 20
)

// errNoAgent means that no ECS agent listens. One that has yet to register, or
// is restarting, looks the same.
var errNoAgent = errors.New("no ECS agent answers")

// ecsAgent reads the ECS agent's local endpoint, which costs no API quota.
type ecsAgent struct {
	client aws.HTTPClient
	url    string
}

// registration is a host's place in ECS.
type registration struct {
	Cluster string `json:"cluster"`
	ARN     string `json:"arn"`
}

// registration returns the zero value for an agent that has not registered.
func (a ecsAgent) registration(ctx context.Context) (registration, error) {
	var reply struct{ Cluster, ContainerInstanceArn string }
	if err := a.get(ctx, "/v1/metadata", &reply); err != nil || reply.ContainerInstanceArn == "" {
		return registration{}, err
	}
	if reply.Cluster == "" || !strings.HasPrefix(reply.ContainerInstanceArn, "arn:") ||
		len(reply.Cluster)+len(reply.ContainerInstanceArn) > 2048 {
		return registration{}, errors.New("the ECS agent gave a malformed cluster or host ARN")
	}
	return registration{reply.Cluster, reply.ContainerInstanceArn}, nil
}

// running returns the ARNs of the tasks that the agent has not seen stop.
func (a ecsAgent) running(ctx context.Context) (map[string]bool, error) {
	var reply struct {
		Tasks []struct{ Arn, KnownStatus string }
	}
	err := a.get(ctx, "/v1/tasks", &reply)
	running := map[string]bool{}
	for _, task := range reply.Tasks {
		running[task.Arn] = task.KnownStatus != "STOPPED"
	}
	return running, err
}

func (a ecsAgent) get(ctx context.Context, path string, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(a.url, "/")+path, nil)
	if err != nil {
		return err
	}
	response, err := a.client.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return errNoAgent
	}
	if err != nil {
		return fmt.Errorf("ask the ECS agent: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return errNoAgent // some other program has the port
	default:
		return fmt.Errorf("the ECS agent answered %s with HTTP %d", path, response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAgentReply)).Decode(reply); err != nil {
		return fmt.Errorf("read the ECS agent's %s: %w", path, err)
	}
	return nil
}
