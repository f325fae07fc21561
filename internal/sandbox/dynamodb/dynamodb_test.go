package dynamodb

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rollcall/internal/sandbox/wire"
	"rollcall/internal/sandbox/world"
)

const theKey = `"TableName":"tbl","Key":{"pk":{"S":"p"},"sk":{"S":"s"}}`

type account struct {
	*testing.T
	*Service
}

func run(t *testing.T, test func(account)) {
	synctest.Test(t, func(t *testing.T) {
		a := account{t, New(world.New(1, 0))}
		defer a.world.Close()
		a.MakeTable("tbl")
		test(a)
	})
}

// want sends a request's members, and looks for text in the reply or refusal.
func (a account) want(operation, members, text string) {
	a.Helper()
	request := &wire.Request{HTTP: &http.Request{Header: http.Header{"X-Amz-Target": {operation}}}, Body: []byte("{" + members + "}")}
	a.world.Do(func() {
		response, err := a.Serve(request)
		if err != nil {
			response = a.Refuse(wire.AsError(err))
		}
		if got := fmt.Sprint(response.Status, " ", string(response.Body)); !strings.Contains(got, text) {
			a.Errorf("%s %.300s:\n got %.300s\nwant %s", operation, members, got, text)
		}
	})
}

func (a account) put(sk string, item Item) {
	item["pk"], item["sk"] = String("p"), String(sk)
	a.world.Do(func() {
		if err := a.Put("tbl", item); err != nil {
			a.Fatal(err)
		}
	})
}

// expression is the member, with just the values that it uses.
func expression(member, text string) string {
	values := Item{}
	for name, v := range (Item{":ten": Number("10.0"), ":two": Number("2"), ":ab": String("ab"), ":p": String("p")}) {
		if strings.Contains(text, name) {
			values[name] = v
		}
	}
	if len(values) == 0 {
		values = nil
	}
	encoded, _ := json.Marshal(values)
	return fmt.Sprintf(`,%q:%q,"ExpressionAttributeValues":%s`, member, text, encoded)
}

func TestConditions(t *testing.T) {
	const holds, fails = "200 ", "ConditionalCheckFailedException"
	run(t, func(a account) {
		a.put("s", Item{"n": Number("10"), "s": String("abc")})
		for text, want := range map[string]string{
			"n = :ten": holds, "n > :two": holds, "n <= :ten": holds, "n < :ten": fails, "n >= :ab": fails,
			"gone <> :ten": holds, "gone = :ten": fails, "gone < :ten": fails,
			"begins_with(s, :ab)": holds, "begins_with(s, :p)": fails,
			"attribute_exists (n) and attribute_not_exists(gone)": holds,
			"n = :ten OR n = :two AND s = :ab":                    holds,
			"(n = :ten OR n = :two) AND s = :ab":                  fails,
			"NOT n = :two AND s = :ab":                            fails,
			"((n = :ten))":                                        "redundant parentheses",
			"owner = :ab":                                         "reserved keyword",
			"#n = :ten":                                           "#n is not defined",
			"n = :nine":                                           "is not defined",
			"n = :ten n":                                          "syntax error",
			"":                                                    "syntax error",
			"size(s) = :ten":                                      "NotModelled",
			strings.Repeat("NOT ", 1024) + "n = :ten": "over 4096 bytes",
		} {
			a.want("UpdateItem", theKey+expression("ConditionExpression", text), want)
		}
		a.want("DeleteItem", theKey+`,"ExpressionAttributeNames":{"#a":"a"}`, "unused in expressions: #a")
		a.want("DeleteItem", theKey+`,"ExpressionAttributeValues":{":a":{"S":""}}`, "unused in expressions: :a")
		a.want("DeleteItem", theKey+expression("ConditionExpression", "n = :two")+
			`,"ReturnValuesOnConditionCheckFailure":"ALL_OLD"`, `"Item":{"n":{"N":"10"}`)
	})
}

func TestUpdates(t *testing.T) {
	run(t, func(a account) {
		for text, want := range map[string]string{
			"SET n = :two, m = n":                         `{"m":{"N":"10"},"n":{"N":"2"}}`,
			"SET n = if_not_exists(n, :two) - :two":       `{"n":{"N":"8"}}`,
			"SET m = if_not_exists(m, :two) + n REMOVE n": `{"m":{"N":"12"}}`,
			"ADD n :two, m :two":                          `{"m":{"N":"2"},"n":{"N":"12"}}`,
			"ADD n :ab":                                   "incorrect data type",
			"SET n = gone":                                "does not exist",
			"SET n = :two REMOVE n":                       "overlap",
			"SET n = :two SET m = :two":                   "only be used once",
			"SET sk = :ab":                                "part of the key",
		} {
			a.put("s", Item{"n": Number("10")})
			a.want("UpdateItem", theKey+expression("UpdateExpression", text)+`,"ReturnValues":"UPDATED_NEW"`, want)
		}
		a.put("s", Item{"big": String(strings.Repeat("x", maxItemSize/2))})
		a.want("UpdateItem", theKey+expression("UpdateExpression", "SET twin = big"), "maximum allowed size")
	})
}

func TestReadsAreStaleUnlessConsistent(t *testing.T) {
	run(t, func(a account) {
		a.put("s", Item{})
		a.want("GetItem", theKey, "200 {}")
		a.want("GetItem", theKey+`,"ConsistentRead":true`, `"Item"`)
		a.want("DeleteItem", theKey, "200 {}")
		a.want("GetItem", theKey, `"Item"`)
		time.Sleep(staleFor)
		a.want("GetItem", theKey, "200 {}")
	})
}

func TestPagesAndUnits(t *testing.T) {
	run(t, func(a account) {
		for _, sk := range []string{"a", "ab1", "ab2", "ab3", "ab4", "b"} {
			a.put(sk, Item{"big": String(strings.Repeat("x", 390<<10))})
		}
		const table, last = `"TableName":"tbl","ConsistentRead":true`, `"LastEvaluatedKey":{"pk":{"S":"p"},"sk":{"S":`
		query := table + expression("KeyConditionExpression", "pk = :p AND begins_with(sk, :ab)")
		a.want("Query", query, last+`"ab3"`)
		a.want("UpdateItem", theKey+expression("ConditionExpression", "n = :two"), "ConditionalCheckFailed")
		if used := a.Usage("tbl", "p"); len(used) != 1 || used[0].Read != 293 || used[0].Write != 1 {
			a.Errorf("three items of 390 KB and a refused write used %+v", used)
		}
		const after = `,"ExclusiveStartKey":{"pk":{"S":"p"},"sk":{"S":"ab3"}}`
		a.want("Query", query+after, `"ScannedCount":1}`)
		a.want("Query", query+after+`,"ScanIndexForward":false,"Limit":1`, last+`"ab2"`)
		a.want("Scan", table+after, `"ScannedCount":2}`)
		a.want("Query", table+expression("KeyConditionExpression", "sk = :ab"), "missed key schema element")
		a.Switches.ShortPages = true
		a.want("Query", query+after, last+`"ab4"`)
	})
}
