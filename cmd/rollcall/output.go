package main

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"
	"github.com/mitchellh/go-wordwrap"

	"rollcall/internal/text"
)

// The tones of a line on a terminal.
const (
	plain   = color.Reset
	heading = color.Bold
	bad     = color.FgRed
	caution = color.FgYellow
	good    = color.FgGreen
	aside   = color.Faint
)

// fit is what a terminal does with a line that is too long for it.
type fit int

const (
	// asIs leaves it whole, so that it can be copied.
	asIs fit = iota
	wrap
	cut
)

// line is a line of output. Only a terminal shows its tone and its fit.
type line struct {
	text string
	tone color.Attribute
	fit  fit
	// hang is the indent of the further lines into which it is wrapped.
	hang int
}

// prose is a line that wraps under its own first word.
func prose(tone color.Attribute, format string, args ...any) line {
	words := fmt.Sprintf(format, args...)
	return line{words, tone, wrap, len(words) - len(strings.TrimLeft(words, " ")) + 2}
}

// field gives a labelled line for each value that is not empty.
func field(tone color.Attribute, name string, values ...string) (lines []line) {
	for _, v := range values {
		if v != "" {
			lines = append(lines, line{fmt.Sprintf("  %-8s %s", name, v), tone, wrap, 11})
		}
	}
	return lines
}

func verbatim(texts ...string) []line {
	lines := make([]line, len(texts))
	for i, t := range texts {
		lines[i].text = t
	}
	return lines
}

// display is where output goes. Its zero value is a pipe.
type display struct {
	width, height int
	colour        bool
}

func (a *app) display(size func() (width, height int, err error)) display {
	width, height, err := size()
	if err != nil {
		return display{}
	}
	if width < 20 || height < 2 {
		width, height = 80, 24
	}
	return display{width, height, a.getenv("NO_COLOR") == ""}
}

var quotedCommand = regexp.MustCompile("`[^`]+`")

// render is the one way that words reach a terminal, so none can act on it.
func (d display) render(lines ...line) (rendered []string) {
	for _, l := range lines {
		for _, part := range d.fitted(l) {
			if d.colour && l.tone != plain {
				paint := color.New(l.tone)
				paint.EnableColor()
				part = paint.Sprint(part)
			}
			rendered = append(rendered, part)
		}
	}
	return rendered
}

func (d display) fitted(l line) []string {
	safe := text.Line(l.text)
	switch runes := []rune(safe); {
	case d.width == 0 || len(runes) < d.width || l.fit == asIs:
		return []string{safe}
	case l.fit == cut:
		return []string{string(runes[:d.width-4]) + "..."}
	}
	// A quoted command stays on one line. NUL is free for its spaces, since Line has escaped any other.
	safe = quotedCommand.ReplaceAllStringFunc(safe, strings.NewReplacer(" ", "\x00").Replace)
	first, rest, _ := strings.Cut(wordwrap.WrapString(safe, uint(d.width-1)), "\n")
	parts := []string{first}
	for part := range strings.Lines(wordwrap.WrapString(strings.ReplaceAll(rest, "\n", " "), uint(max(d.width-1-l.hang, 1)))) {
		parts = append(parts, strings.Repeat(" ", l.hang)+strings.TrimSuffix(part, "\n"))
	}
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], "\x00", " ")
	}
	return parts
}

func (d display) print(w io.Writer, lines ...line) error {
	for _, l := range d.render(lines...) {
		if _, err := fmt.Fprintln(w, l); err != nil {
			return err
		}
	}
	return nil
}

// show prints a result: as one line of JSON, or as the given lines.
func show[T any](a *app, result T, lines []line) error {
	if a.json {
		return text.WriteJSON(a.stdout, result, "")
	}
	return a.display(a.screen).print(a.stdout, lines...)
}

// report is show for lines that a terminal gets as they are.
func report[T any](a *app, result T, lines ...string) error {
	return show(a, result, verbatim(lines...))
}

// tell prints to stderr, where a failure to write must not stop the work.
func (a *app) tell(lines ...line) { _ = a.display(a.progressScreen).print(a.stderr, lines...) }

func (a *app) progress(lines ...string) { a.tell(verbatim(lines...)...) }

// columns lines cells up, whatever tabs and line breaks they hold.
func columns(rows [][]string) []string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for _, cell := range cells {
			fmt.Fprint(w, text.Line(cell), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a Builder cannot fail
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines
}
