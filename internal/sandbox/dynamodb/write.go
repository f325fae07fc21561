package dynamodb

import (
	"slices"

	"rollcall/internal/sandbox/wire"
)

type (
	guard struct {
		placeholders
		TableName                           string
		ConditionExpression                 *string
		ReturnValuesOnConditionCheckFailure string
	}
	putAction struct {
		guard
		Item Item
	}
	keyAction struct {
		guard
		Key Item
	}
	updateAction struct {
		keyAction
		UpdateExpression *string
	}

	putInput struct {
		putAction
		ReturnValues string
	}
	updateInput struct {
		updateAction
		ReturnValues string
	}
	deleteInput struct {
		keyAction
		ReturnValues string
	}
	writeOutput struct {
		Attributes Item `json:",omitempty"`
	}
)

const conditionFailed = "The conditional request failed"

// write is an action that has been checked and worked out, but not applied.
type write struct {
	table         *table
	key           key
	before, after Item
	update        update
	refused       bool // its condition does not hold
	evidence      Item // what a refusal shows the caller
}

// plan does what all actions share. It finishes the parser.
func (s *Service) plan(g guard, p *parser, keyOf func(*table, Item) (key, error), keyed Item) (*write, error) {
	if !slices.Contains([]string{"", "NONE", "ALL_OLD"}, g.ReturnValuesOnConditionCheckFailure) {
		return nil, invalid("ReturnValuesOnConditionCheckFailure must be NONE or ALL_OLD")
	}
	var c condition
	if g.ConditionExpression != nil {
		c = parse(p, "ConditionExpression", *g.ConditionExpression, p.disjunction)
	}
	if err := p.finish(); err != nil {
		return nil, err
	}
	if err := checkItem(keyed); err != nil {
		return nil, err
	}
	t, err := s.table(g.TableName)
	if err != nil {
		return nil, err
	}
	k, err := keyOf(t, keyed)
	if err != nil {
		return nil, err
	}
	w := &write{table: t, key: k, before: t.get(k, true)}
	w.refused = g.ConditionExpression != nil && !c.holds(w.before)
	if w.refused && g.ReturnValuesOnConditionCheckFailure == "ALL_OLD" {
		w.evidence = w.before
	}
	return w, nil
}

func checkItem(item Item) error {
	if item.size() > maxItemSize {
		return invalid("Item size has exceeded the maximum allowed size")
	}
	return item.validate()
}

func (s *Service) planPut(a putAction) (*write, error) {
	w, err := s.plan(a.guard, newParser(a.placeholders), (*table).keyOf, a.Item)
	if err == nil {
		w.after = a.Item
	}
	return w, err
}

func (s *Service) planDelete(a keyAction) (*write, error) {
	return s.plan(a.guard, newParser(a.placeholders), (*table).exactKey, a.Key)
}

func (s *Service) planUpdate(a updateAction) (*write, error) {
	p := newParser(a.placeholders)
	var u update
	if a.UpdateExpression != nil {
		u = parse(p, "UpdateExpression", *a.UpdateExpression, p.update)
	}
	w, err := s.plan(a.guard, p, (*table).exactKey, a.Key)
	if err != nil {
		return nil, err
	}
	if len(u.touched(a.Key)) > 0 {
		return nil, invalid("cannot update an attribute that is part of the key")
	}
	if w.refused {
		return w, nil
	}
	base := w.before
	if base == nil {
		base = a.Key
	}
	w.update = u
	if w.after, err = u.apply(base); err != nil {
		return nil, err
	}
	return w, checkItem(w.after)
}

// apply carries the write out. It is billed even if it is refused.
func (w *write) apply(returnValues string, allowed ...string) (out writeOutput, err error) {
	if !slices.Contains(append(allowed, "", "NONE", "ALL_OLD"), returnValues) {
		return out, invalid("ReturnValues cannot be %q here", returnValues)
	}
	w.table.thisSecond(w.key.pk).Write += units(max(w.before.size(), w.after.size()), 1<<10)
	if w.refused {
		refusal := wire.Errorf("ConditionalCheckFailedException", conditionFailed)
		if w.evidence != nil {
			refusal.Members = map[string]any{"Item": w.evidence}
		}
		return out, refusal
	}
	w.table.set(w.key, w.after)
	switch returnValues {
	case "ALL_OLD":
		out.Attributes = w.before
	case "ALL_NEW":
		out.Attributes = w.after
	case "UPDATED_OLD":
		out.Attributes = w.update.touched(w.before)
	case "UPDATED_NEW":
		out.Attributes = w.update.touched(w.after)
	}
	return out, nil
}

func (s *Service) putItem(in putInput) (writeOutput, error) {
	w, err := s.planPut(in.putAction)
	if err != nil {
		return writeOutput{}, err
	}
	return w.apply(in.ReturnValues)
}

func (s *Service) updateItem(in updateInput) (writeOutput, error) {
	w, err := s.planUpdate(in.updateAction)
	if err != nil {
		return writeOutput{}, err
	}
	return w.apply(in.ReturnValues, "ALL_NEW", "UPDATED_OLD", "UPDATED_NEW")
}

func (s *Service) deleteItem(in deleteInput) (writeOutput, error) {
	w, err := s.planDelete(in.keyAction)
	if err != nil {
		return writeOutput{}, err
	}
	return w.apply(in.ReturnValues)
}
