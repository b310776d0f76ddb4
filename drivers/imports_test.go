package drivers

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyThoseWhoAskLinkTheDrivers(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", "..", "../trickle", "../cmd/dsbench").Output()
	check(t, err)
	equal(t, "drivers", strings.Join(regexp.MustCompile(`.*(jackc|aws|gocloud|sparsefile/intercept).*`).FindAllString(string(packages), -1), " "), "")
}
