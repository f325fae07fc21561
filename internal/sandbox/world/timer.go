package world

import "time"

// Timer is a scheduled event.
type Timer struct {
	due   time.Time
	order uint64 // events due together run in the order that they were added
	fn    func()
}

// Stop cancels the event. A nil or spent timer may be stopped too.
func (t *Timer) Stop() {
	if t != nil {
		t.fn = nil
	}
}

// queue is a heap of timers, earliest first.
type queue []*Timer

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(t any)   { *q = append(*q, t.(*Timer)) }

func (q queue) Less(i, j int) bool {
	if q[i].due.Equal(q[j].due) {
		return q[i].order < q[j].order
	}
	return q[i].due.Before(q[j].due)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return t
}
