package main

import (
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchswap"
	"rollcall/internal/rollout/hostswap"
	"rollcall/internal/rollout/lambdarelease"
	"rollcall/internal/rollout/redeploy"
)

// kinds gives, for each kind that a journal can name, an empty Work for its
// stored state to be read into.
var kinds = map[string]func(*rollout.Engine) rollout.Work{
	batchswap.Kind:             batchswap.Blank,
	hostswap.Kind:              hostswap.Blank,
	lambdarelease.ReleaseKind:  lambdarelease.Blank,
	lambdarelease.PublishKind:  lambdarelease.Blank,
	lambdarelease.RollbackKind: lambdarelease.Blank,
	redeploy.DeployKind:        redeploy.Blank,
	redeploy.RollbackKind:      redeploy.Blank,
}

func blankWork(e *rollout.Engine, kind string) rollout.Work {
	if blank := kinds[kind]; blank != nil {
		return blank(e)
	}
	return nil
}
