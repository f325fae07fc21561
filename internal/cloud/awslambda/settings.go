package awslambda

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rollcall/internal/cloud"
)

// notSettings are the members in which two versions differ, whatever they do.
var notSettings = []string{
	"Code", "ConfigSha256", "Description", "FunctionArn", "Last", "MasterArn",
	"RevisionId", "RuntimeVersionConfig", "Signing", "State", "Version",
}

// ErrSealed means that Lambda left a version's variables out of its reply.
var ErrSealed = errors.New("cannot be read")

// Settings is all that a version means but its code, with each variable under a name of its own, such as "Environment.STAGE".
// With ErrSealed it returns the rest.
func (f Function) Settings() (map[string]string, error) {
	all := maps.Clone(f.settings)
	maps.DeleteFunc(all, func(name string, _ json.RawMessage) bool {
		return slices.ContainsFunc(notSettings, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
	var (
		environment struct {
			Variables map[string]string
			Error     *struct{ ErrorCode, Message string }
		}
		snapStart cloud.Document
		network   cloud.Document
	)
	if err := errors.Join(all.Get("Environment", &environment), all.Get("SnapStart", &snapStart), all.Get("VpcConfig", &network)); err != nil {
		return nil, err
	}
	delete(all, "Environment")
	delete(snapStart, "OptimizationStatus") // only a published version is optimized
	for _, set := range []string{"SubnetIds", "SecurityGroupIds"} {
		if ids := []string(nil); network.Get(set, &ids) == nil && ids != nil {
			_ = network.Set(set, slices.Sorted(slices.Values(ids))) // strings always encode
		}
	}

	settings := map[string]string{}
	if all != nil {
		_ = errors.Join(all.Set("SnapStart", snapStart), all.Set("VpcConfig", network)) // what was decoded encodes
		all.Flatten("", settings)
	}
	for name, value := range environment.Variables {
		settings["Environment."+name] = "=" + value // so that an empty one is not taken for none
	}
	if sealed := environment.Error; sealed != nil {
		return settings, fmt.Errorf("the variables of version %s %w (%s: %s): allow kms:Decrypt on the function's key",
			f.Version, ErrSealed, sealed.ErrorCode, sealed.Message)
	}
	return settings, nil
}

// SettingsThatDiffer names the settings, such as MemorySize, in which two versions are known to differ.
func (f Function) SettingsThatDiffer(other Function) (names []string) {
	own, _ := f.Settings() // whoever must know of all of them asks Settings
	theirs, _ := other.Settings()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(theirs))) {
		if own[name] != theirs[name] {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
