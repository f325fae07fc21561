package dynamodb

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"rollcall/internal/sandbox/wire"
)

const (
	maxActions         = 100
	maxTransactionSize = 4 << 20
	maxTokenLength     = 36
	tokenLifetime      = 10 * time.Minute
)

type (
	transactItem struct {
		Put                    *putAction
		Update                 *updateAction
		Delete, ConditionCheck *keyAction
	}
	transactInput struct {
		TransactItems      []transactItem
		ClientRequestToken string
	}
	cancellationReason struct {
		Code    string
		Message string `json:",omitempty"`
		Item    Item   `json:",omitempty"`
	}
)

func (s *Service) transactWriteItems(in transactInput) (out struct{}, err error) {
	token := in.ClientRequestToken
	if len(token) > maxTokenLength {
		return out, invalid("ClientRequestToken may have at most %d characters", maxTokenLength)
	}
	actions, err := json.Marshal(in.TransactItems)
	if err != nil {
		return out, err
	}
	digest := sha256.Sum256(actions)
	if earlier, ok := s.tokens[token]; ok {
		if earlier != digest {
			return out, wire.Errorf("IdempotentParameterMismatchException", "the token was used for another request")
		}
		return out, nil
	}

	writes, err := s.planTransaction(in.TransactItems)
	if err != nil {
		return out, err
	}
	for _, w := range writes {
		w.charge(2)
	}
	if slices.ContainsFunc(writes, func(w *write) bool { return w.refused }) {
		return out, cancellation(writes)
	}
	for _, w := range writes {
		w.commit()
	}
	if token != "" {
		s.tokens[token] = digest
		s.world.After(tokenLifetime, func() { delete(s.tokens, token) })
	}
	return out, nil
}

func (s *Service) planTransaction(items []transactItem) ([]*write, error) {
	if len(items) == 0 || len(items) > maxActions {
		return nil, invalid("a transaction takes 1 to %d actions, not %d", maxActions, len(items))
	}
	var writes []*write
	size := 0
	for _, item := range items {
		w, err := s.planAction(item)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(writes, func(other *write) bool { return other.table == w.table && other.key == w.key }) {
			return nil, invalid("a transaction cannot include multiple operations on one item")
		}
		if size += w.size(); size > maxTransactionSize {
			return nil, invalid("a transaction cannot be larger than 4 MB")
		}
		writes = append(writes, w)
	}
	return writes, nil
}

func (s *Service) planAction(item transactItem) (*write, error) {
	switch item {
	case transactItem{}:
	case transactItem{Put: item.Put}:
		return s.planPut(*item.Put)
	case transactItem{Update: item.Update}:
		return s.planUpdate(*item.Update)
	case transactItem{Delete: item.Delete}:
		return s.planDelete(*item.Delete)
	case transactItem{ConditionCheck: item.ConditionCheck}:
		return s.planCheck(*item.ConditionCheck)
	}
	return nil, invalid("each of TransactItems must be exactly one of Put, Update, Delete and ConditionCheck")
}

func cancellation(writes []*write) error {
	reasons, codes := make([]cancellationReason, len(writes)), make([]string, len(writes))
	for i, w := range writes {
		reasons[i].Code = "None"
		if w.refused {
			reasons[i] = cancellationReason{"ConditionalCheckFailed", conditionFailed, w.evidence}
		}
		codes[i] = reasons[i].Code
	}
	refusal := wire.Errorf("TransactionCanceledException", "Transaction cancelled [%s]", strings.Join(codes, ", "))
	refusal.Members = map[string]any{"CancellationReasons": reasons}
	return refusal
}
