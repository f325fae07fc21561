package dynamodb

import (
	"slices"
	"sort"
)

const (
	maxPageSize    = 1 << 20
	shortPageItems = 2
)

type (
	getInput struct {
		TableName      string
		Key            Item
		ConsistentRead bool
	}
	getOutput struct {
		Item Item `json:",omitempty"`
	}
	scanInput struct {
		TableName         string
		ConsistentRead    bool
		Limit             *int
		ExclusiveStartKey Item
	}
	queryInput struct {
		scanInput
		placeholders
		KeyConditionExpression string
		ScanIndexForward       *bool
	}
	page struct {
		Items               []Item
		Count, ScannedCount int
		LastEvaluatedKey    Item `json:",omitempty"`
	}
)

func (s *Service) getItem(in getInput) (out getOutput, err error) {
	t, err := s.table(in.TableName)
	if err != nil {
		return out, err
	}
	k, err := t.exactKey(in.Key)
	if err != nil {
		return out, err
	}
	out.Item = t.get(k, in.ConsistentRead)
	t.chargeRead(k.pk, out.Item.size(), in.ConsistentRead)
	return out, nil
}

func (s *Service) scan(in scanInput) (page, error) {
	t, err := s.table(in.TableName)
	if err != nil {
		return page{}, err
	}
	rows := t.rows
	if in.ExclusiveStartKey != nil {
		start, err := t.exactKey(in.ExclusiveStartKey)
		if err != nil {
			return page{}, err
		}
		i, found := t.find(start)
		if found {
			i++
		}
		rows = rows[i:]
	}
	return s.readPage(t, rows, in, map[string]int{})
}

func (s *Service) query(in queryInput) (page, error) {
	p := newParser(in.placeholders)
	c := parse(p, "KeyConditionExpression", in.KeyConditionExpression, p.conjunction)
	if err := p.finish(); err != nil {
		return page{}, err
	}
	t, err := s.table(in.TableName)
	if err != nil {
		return page{}, err
	}
	pk, wanted, err := t.keyRange(c)
	if err != nil {
		return page{}, err
	}
	forward := in.ScanIndexForward == nil || *in.ScanIndexForward
	var start key
	if in.ExclusiveStartKey != nil {
		if start, err = t.exactKey(in.ExclusiveStartKey); err != nil {
			return page{}, err
		}
		if start.pk != pk || !wanted(start.sk) {
			return page{}, invalid("the provided starting key is outside the query's conditions")
		}
	}

	first, _ := t.find(key{pk: pk})
	partition := t.rows[first:]
	partition = partition[:sort.Search(len(partition), func(i int) bool { return partition[i].pk != pk })]
	var rows []*row
	for _, r := range partition {
		unread := start == key{} || forward && r.sk > start.sk || !forward && r.sk < start.sk
		if unread && wanted(r.sk) {
			rows = append(rows, r)
		}
	}
	if !forward {
		slices.Reverse(rows)
	}
	return s.readPage(t, rows, in.scanInput, map[string]int{pk: 0})
}

// keyRange reads a key condition as a partition key and a test of sort keys.
func (t *table) keyRange(c condition) (pk string, wanted func(sk string) bool, err error) {
	tests := []condition{c}
	if c.op == "AND" {
		tests = c.children
	}
	wanted = func(string) bool { return true }
	for _, test := range tests {
		if len(test.operands) != 2 || test.op == "<>" || test.operands[1].constant.S == nil || *test.operands[1].constant.S == "" {
			return "", nil, invalid("Query key condition not supported: compare each key once, with a string that is not empty")
		}
		switch name, bound := test.operands[0].name, test.operands[1].constant; {
		case name == t.pkName && test.op == "=" && pk == "":
			pk = *bound.S
		case name == t.skName:
			wanted = func(sk string) bool { return related(test.op, Value{S: &sk}, bound) }
		default:
			return "", nil, invalid("Query key condition not supported: %s on %s", test.op, name)
		}
	}
	if pk == "" {
		return "", nil, invalid("Query condition missed key schema element: %s", t.pkName)
	}
	return pk, wanted, nil
}

// readPage takes one page from rows. It bills the partition keys that it
// reads, and those already in billed even if it finds nothing under them.
func (s *Service) readPage(t *table, rows []*row, in scanInput, billed map[string]int) (page, error) {
	limit := len(rows) + 1
	if in.Limit != nil {
		if limit = *in.Limit; limit < 1 {
			return page{}, invalid("Limit must be at least 1")
		}
	}
	if s.Switches.ShortPages {
		limit = min(limit, shortPageItems, max(1, len(rows)))
	}
	out, total := page{Items: []Item{}}, 0
	for _, r := range rows {
		item := t.visible(r, in.ConsistentRead)
		if item == nil {
			continue
		}
		size := item.size()
		out.Items, total = append(out.Items, item), total+size
		billed[r.pk] += size
		// Like AWS, it does not look ahead to see whether anything is left.
		if len(out.Items) == limit || total >= maxPageSize {
			out.LastEvaluatedKey = t.keyItem(r.key)
			break
		}
	}
	for pk, size := range billed {
		t.chargeRead(pk, size, in.ConsistentRead)
	}
	out.Count, out.ScannedCount = len(out.Items), len(out.Items)
	return out, nil
}
