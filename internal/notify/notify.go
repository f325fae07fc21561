// Package notify posts a rollout's turning points to a webhook. It never holds a rollout up,
// and nothing that it says holds the URL, which is a secret.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"rollcall/internal/rollout/journal"
	"rollcall/internal/text"
	"rollcall/internal/usage"
)

const (
	postWithin = 5 * time.Second
	// lastWithin is how long the process stays for its last message, once the rollout is over.
	lastWithin = 2 * time.Second
	// maxWaiting is far more messages than a rollout has.
	maxWaiting = 32
)

// Message is the body of a post. Its JSON form is a contract.
type Message struct {
	// Text is for people, and is escaped as Slack wants it.
	Text  string `json:"text"`
	Event string `json:"event"`
	ID    string `json:"id"`

	Kind     string         `json:"kind"`
	Target   string         `json:"target"`
	Status   journal.Status `json:"status"`
	From     string         `json:"from,omitempty"`
	To       string         `json:"to,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Serves   string         `json:"serves,omitempty"`
	Operator string         `json:"operator"`
	journal.Job
}

// messageOf reports false for an event that is only progress.
func messageOf(e journal.Event) (Message, bool) {
	turns := []journal.EventKind{journal.Opened, journal.AwaitsApproval, journal.Stopped, journal.Ended}
	if e.Followed || !slices.Contains(turns, e.Kind) {
		return Message{}, false
	}
	j := e.Journal
	m := Message{
		Event: string(j.Status), ID: j.ID, Kind: j.Kind, Target: j.Target, Status: j.Status,
		From: j.From, To: j.To, Reason: j.Reason, Serves: j.Serves, Operator: j.Operator, Job: j.Job,
	}
	switch {
	case e.Kind == journal.Opened && j.Writes > 1:
		m.Event = "resumed"
	case e.Kind == journal.Opened:
		m.Event = "started"
	case j.Phase == journal.AwaitingApproval && !j.Status.Finished():
		m.Event = "awaiting_approval"
	}
	words := fmt.Sprintf("%s %s: %s. From %s to %s, as rollout %s.",
		j.Kind, j.Target, strings.ReplaceAll(m.Event, "_", " "), j.From, j.To, j.ID)
	if j.Reason != "" {
		words += " Reason: " + text.Head(j.Reason, 500) + "."
	}
	if e.Kind == journal.Stopped || e.Kind == journal.AwaitsApproval {
		words += " Next: " + j.NextMoves() + "."
	}
	// Unescaped, a name could mention a whole channel.
	m.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text.Line(words))
	return m, true
}

// CheckURL says what is wrong with a webhook's URL, without repeating it.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" {
		return usage.Errorf("%s, or %s, must be an https:// or http:// URL", usage.Notify, usage.NotifyVariable)
	}
	return nil
}

// Notifier posts messages in order, in the background.
type Notifier struct {
	waiting chan Message
	cancel  context.CancelFunc
	done    chan error
}

// Start needs a URL that CheckURL has passed.
func Start(transport http.RoundTripper, address string) *Notifier {
	// A mistyped webhook is redirected to a page that answers 200, and that would get the URL as its Referer.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// It outlives an interrupt, so that it can tell of that.
	ctx, cancel := context.WithCancel(context.Background())
	n := &Notifier{waiting: make(chan Message, maxWaiting), cancel: cancel, done: make(chan error, 1)}
	go func() {
		var failure error
		for m := range n.waiting {
			if err := post(ctx, client, address, m); err != nil {
				failure = fmt.Errorf("the webhook was not told %q: %w", m.Event, err)
			}
		}
		n.done <- failure
	}()
	return n
}

// Tell never blocks.
func (n *Notifier) Tell(e journal.Event) {
	if m, worthIt := messageOf(e); worthIt {
		select {
		case n.waiting <- m:
		default:
		}
	}
}

// Close gives the last messages a moment, and returns the last failure.
func (n *Notifier) Close() error {
	close(n.waiting)
	defer n.cancel()
	defer time.AfterFunc(lastWithin, n.cancel).Stop()
	return <-n.done
}

func post(ctx context.Context, client *http.Client, address string, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, postWithin)
	defer cancel()
	var body bytes.Buffer
	if err := text.WriteJSON(&body, m, ""); err != nil {
		return err
	}
	var response *http.Response
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, &body)
	if err == nil {
		request.Header.Set("Content-Type", "application/json")
		response, err = client.Do(request)
	}
	switch { // the error itself would name the URL
	case err != nil && ctx.Err() != nil:
		return errors.New("it did not answer in time")
	case err != nil:
		return errors.New("it could not be reached")
	case response.StatusCode/100 == 3:
		err = fmt.Errorf("it answered HTTP %d, a redirect, which is not followed: check the URL", response.StatusCode)
	case response.StatusCode/100 != 2:
		err = fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	_ = response.Body.Close() // nothing in it matters
	return err
}
