package main

import (
	"testing"
	"time"

	"rollcall/internal/demo/daemons"
	"rollcall/internal/demo/sample"
	"rollcall/internal/sandbox"
	"rollcall/internal/sandbox/codedeploy"
	"rollcall/internal/sandbox/gateway"
)

func remakeTable(sb *sandbox.Sandbox) {
	sb.Do(func() {
		sb.DynamoDB.DropTable("rollcall")
		sb.DynamoDB.MakeTable("rollcall")
	})
}

func TestWaitRefusesAFailingCheckAfterTheTableIsMadeAnew(t *testing.T) {
	atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
		web, _ := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour) })
		defer startChecking(sb, sample.Settings("rollcall"), func(string) bool { return false }).Close()
		s.expect(exitNo, "wait --asg web "+namedWeb, "did not pass in time")
		remakeTable(sb)
		s.expect(exitNo, "wait --asg web --timeout 3m "+namedWeb, "did not pass in time")
	})
}

func TestWaitRefusesAFailedLaterApplicationAfterTheTableIsMadeAnew(t *testing.T) {
	atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
		_, api, settings := twoApplications(sb)
		sb.Do(func() {
			sb.AutoScaling.Group("web").DeleteHook("rollcall-launch")
			api.SeedRelease("bad", 0)
		})
		defer daemons.Start(sb, daemons.Options{Config: settings}).Close()
		s.expect(exitNo, "wait --asg web "+namedWeb, "shop/api")
		remakeTable(sb)
		s.gateOnWeb(sb, exitNo, "--timeout 3m "+namedWeb, "shop/api")
	})
}

func TestWaitHoldsAMemberWithNoRecordToItsSiblingsCheck(t *testing.T) {
	atFullLength(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour, ids...) })
		lift := sb.Inject(gateway.Fault{Service: "dynamodb", Caller: ids[1], Failure: gateway.Deny})
		failing := startChecking(sb, sample.Settings("rollcall"), func(id string) bool { return id == ids[0] })
		time.Sleep(5 * time.Minute)
		s.expect(exitNo, "wait --asg web --timeout 1m", "1 of 2", "other members have a ready check")

		failing.Close()
		lift()
		defer startChecking(sb, sample.Settings("rollcall"), func(string) bool { return true }).Close()
		time.Sleep(2 * time.Minute)
		s.gateOnWeb(sb, exitDone, "", "2 of 2")
	})
}

func TestWaitHoldsAMemberWithNoRecordToItsSiblingsFurtherGroups(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, api, settings := twoApplications(sb)
		var ids []string
		sb.Do(func() {
			group := sb.AutoScaling.Group("web")
			group.DeleteHook("rollcall-launch")
			group.Max = 3
			group.ScaleTo(3)
		})
		time.Sleep(5 * time.Minute)
		sb.Do(func() {
			ids = sb.AutoScaling.Group("web").InstanceIDs()
			web.SeedRelease("v2", 0, ids...)
			api.SeedRelease("v2", 0, ids[:2]...)
		})
		defer startOn(sb, settings, ids[0]).Close()
		defer startOn(sb, sample.Settings("rollcall"), ids[1]).Close()
		time.Sleep(time.Minute)
		s.gateOnWeb(sb, exitNo, "--timeout 1m "+namedWeb, "2 of 3", "shop/api")
	})
}

func TestWaitPassesAGroupWithNoDaemonsOnceTheTableIsNotNew(t *testing.T) {
	inEmpty(t, func(s shell, sb *sandbox.Sandbox) {
		web, ids := addWeb(sb, codedeploy.GroupSpec{})
		sb.Do(func() { web.SeedRelease("v1", time.Hour, ids...) })
		s.gateOnWeb(sb, exitDone, "--timeout 2m "+namedWeb, "so new")
		s.expectAtOnce(exitDone, "wait --asg web "+namedWeb)

		sb.Inject(gateway.Fault{Caller: sandbox.Operator, Operation: "DescribeTable", Failure: gateway.Deny})
		s.gateOnWeb(sb, exitDone, "--timeout 2m "+namedWeb, "so new")
	})
}
