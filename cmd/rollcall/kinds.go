package main

import (
	"rollcall/internal/rollout"
	"rollcall/internal/rollout/batchreplace"
	"rollcall/internal/rollout/ecsdeploy"
	"rollcall/internal/rollout/ecsreplace"
	"rollcall/internal/rollout/lambdarelease"
)

// kinds gives, for each kind that a journal can name, an empty Work for its
// stored state to be read into.
var kinds = map[string]func(*rollout.Engine) rollout.Work{
	batchreplace.Kind:          batchreplace.Blank,
	ecsreplace.Kind:            ecsreplace.Blank,
	lambdarelease.ReleaseKind:  lambdarelease.Blank,
	lambdarelease.PublishKind:  lambdarelease.Blank,
	lambdarelease.RollbackKind: lambdarelease.Blank,
	ecsdeploy.DeployKind:       ecsdeploy.Blank,
	ecsdeploy.RollbackKind:     ecsdeploy.Blank,
}

func blankWork(e *rollout.Engine, kind string) rollout.Work {
	if blank := kinds[kind]; blank != nil {
		return blank(e)
	}
	return nil
}
