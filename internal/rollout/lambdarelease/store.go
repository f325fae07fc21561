package lambdarelease

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"rollcall/internal/cloud/s3artifact"
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/lambdarelease/bundle"
)

// bar draws progress in tenths, so that a pipeline's log gets few lines.
func bar(doing string, done, total int64) string {
	tenths := int(min(10*done/max(total, 1), 10))
	return fmt.Sprintf("%s [%s%s] %3d%% of %.1f MiB",
		doing, strings.Repeat("##", tenths), strings.Repeat("--", 10-tenths), 10*tenths, float64(total)/(1<<20))
}

// openBundle shows progress only for a source that takes a while.
func (c clients) openBundle(ctx context.Context, source string, exclude []string, show func(string)) (b *bundle.Bundle, err error) {
	shown := ""
	progress := func(done, total int64) {
		if now := bar("reading", done, total); total > 8<<20 && now != shown {
			shown = now
			show(now)
		}
	}
	if stored, inS3 := s3artifact.ParseURL(source); inS3 {
		b, err = c.fetch(ctx, stored, progress)
	} else {
		b, err = bundle.Open(ctx, source, exclude, progress)
	}
	if err == nil {
		c.session.CloseAtEnd(b.File)
	}
	return b, err
}

// fetch downloads a zip that is to be promoted. It is checked and kept like any other, since its own key can be overwritten.
func (c clients) fetch(ctx context.Context, a s3artifact.Artifact, progress bundle.Progress) (*bundle.Bundle, error) {
	scratch, err := bundle.Scratch()
	if err != nil {
		return nil, err
	}
	if err := c.s3.Read(ctx, a, scratch, bundle.MaxUnzipped); err != nil {
		return nil, errors.Join(fmt.Errorf("the source: %w", err), scratch.Close())
	}
	return bundle.Prebuilt(ctx, scratch, a.String(), progress)
}

func (w *work) upload(ctx context.Context, r *rollout.Run) (err error) {
	w.After.Code.Artifact, err = w.store(ctx, r, w.After.Code.Artifact, func(ctx context.Context) (*os.File, error) {
		if w.bundle == nil {
			if w.bundle, err = w.openBundle(ctx, w.Source, w.Exclude, r.ShowWaiting); err != nil {
				return nil, fmt.Errorf("the zip was never uploaded, and cannot be built again here: %w", err)
			}
		}
		if s3artifact.Hash(w.bundle.SHA256[:]) != w.After.Code.SHA256 {
			return nil, fmt.Errorf("the zip was never uploaded, and %s has changed since", w.Source)
		}
		return w.bundle.File, nil
	})
	return err
}

// adopt copies zips out of Lambda. S3 checks each against the hash that Lambda gave.
func (w *work) adopt(ctx context.Context, r *rollout.Run) error {
	for _, live := range w.Unsaved {
		scratch, err := bundle.Scratch()
		if err != nil {
			return err
		}
		saved, err := w.store(ctx, r, live.Code.Artifact, func(ctx context.Context) (*os.File, error) {
			f, err := w.lambda.Get(ctx, live.Version)
			// A second try writes the same bytes over those of the first.
			switch into := io.NewOffsetWriter(scratch, 0); {
			case err != nil:
			case f.Referenced.Key != "":
				err = w.s3.Read(ctx, f.Referenced, into, 2*bundle.MaxUnzipped)
			default:
				err = w.lambda.Download(ctx, f, into, 2*bundle.MaxUnzipped)
			}
			if err != nil {
				return nil, fmt.Errorf("download the zip of %s: %w", live.Version, err)
			}
			return scratch, nil
		})
		if err = errors.Join(err, scratch.Close()); err != nil {
			return err
		}
		for _, known := range []*s3artifact.Artifact{&w.Latest.Artifact, &w.Before.Code.Artifact} {
			if known.SHA256 == saved.SHA256 {
				*known = saved
			}
		}
	}
	return nil
}

// store makes sure that the artifact exists, and asks for its content only if it does not.
func (w *work) store(
	ctx context.Context, r *rollout.Run, a s3artifact.Artifact, content func(context.Context) (*os.File, error),
) (s3artifact.Artifact, error) {
	var file *os.File
	transfer := func(ctx context.Context) (err error) {
		late := &rollout.DeadlineError{Limit: w.Timeout, Waiting: "the transfer of " + a.String()}
		ctx, cancel := context.WithTimeoutCause(ctx, w.Timeout, late)
		defer cancel()
		if file == nil {
			file, err = content(ctx)
		}
		if err == nil {
			err = w.send(ctx, r, a, file)
		}
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return rollout.BusyIf(err, s3artifact.IsRace(err))
	}
	err := r.Wait(ctx, "store "+a.Key, w.Timeout, func(ctx context.Context) (rollout.Move, error) {
		stored, err := w.s3.Verify(ctx, a)
		if errors.Is(err, s3artifact.ErrMissing) {
			return rollout.Move{Says: "uploading", Write: transfer}, nil
		}
		if err == nil {
			a = stored
		}
		return rollout.Move{}, err
	})
	return a, err
}

// send uploads in the background, since the transport reads on a goroutine of its own.
func (w *work) send(ctx context.Context, r *rollout.Run, a s3artifact.Artifact, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	read, done := &position{ReaderAt: file}, make(chan struct{})
	go func() {
		defer close(done)
		err = w.s3.Create(ctx, a, w.Encryption, io.NewSectionReader(read, 0, info.Size()), info.Size())
	}()
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-tick:
			r.ShowWaiting(bar("uploading", read.offset.Load(), info.Size()))
		case <-done:
			return err
		}
	}
}

// position notes how far a file has been read.
type position struct {
	io.ReaderAt
	offset atomic.Int64
}

func (p *position) ReadAt(into []byte, offset int64) (int, error) {
	n, err := p.ReaderAt.ReadAt(into, offset)
	p.offset.Store(offset + int64(n))
	return n, err
}
