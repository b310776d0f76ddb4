package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const ctrlC, ctrlD = "\x03", "\x04"

// endless runs until it is interrupted. The statement before it shows that it is about to start.
const endless = "SELECT 6 * 7; SELECT sum(hash(i)) FROM range(1_000_000_000_000_000) r(i);\n"

// terminal is a pseudo-terminal that controls a dsrun process.
type terminal struct {
	*testing.T
	cmd      *exec.Cmd
	keyboard *os.File
	screen   *bufio.Reader
}

func startOnTerminal(t *testing.T, args ...string) terminal {
	t.Parallel()
	return startWith(t, []string{"DSRUN_HISTORY=", "NO_COLOR=1"}, args...)
}

// startWith starts dsrun on a terminal of 60 columns, with some more of an environment.
func startWith(t *testing.T, env []string, args ...string) terminal {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	check(err)
	master := os.NewFile(uintptr(fd), "/dev/ptmx")
	t.Cleanup(func() { master.Close() })
	check(master.SetDeadline(time.Now().Add(2 * time.Minute))) // a hang then says what it waited for
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 60}))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(err)
	defer tty.Close()
	cmd := exec.CommandContext(t.Context(), "dsrun", args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = t.TempDir(), tty, tty, tty
	cmd.Env = slices.Concat(os.Environ(), []string{"TERM=xterm", "NO_COLOR="}, env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(cmd.Start())
	return terminal{t, cmd, master, bufio.NewReader(master)}
}

// enter types some keys, and reads the screen until each text has appeared in turn.
func (t terminal) enter(keys string, texts ...string) {
	t.Helper()
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		for seen := ""; !strings.HasSuffix(seen, text); {
			r, _, err := t.screen.ReadRune()
			if err != nil {
				t.Fatalf("want %q, and saw %q: %v", text, seen, err)
			}
			seen += strings.Trim(string(r), "\r")
		}
	}
}

func (t terminal) ends(want string) {
	t.Helper()
	if err := t.cmd.Wait(); t.cmd.ProcessState.String() != want {
		t.Errorf("the process ended with %v, want %s", err, want)
	}
}

func TestShell(t *testing.T) {
	term := startOnTerminal(t, "query")
	term.enter("", "dsrun> ")
	term.enter("CREATE TABLE a AS SELECT 'x;' ||\n", "...> ")
	term.enter("'y'\tAS\ts;\n", " ms\ndsrun> ")
	term.enter("SELECT nothing;\n", "dsrun: Binder Error", "dsrun> ")
	term.enter("SELECT 'abandoned\n", "...> ")
	term.enter(ctrlC, "dsrun> ")
	term.enter(endless, "42\n(1 row)\n", " s \x1b[?7h") // the clock of long work
	term.enter(ctrlC, "interrupted\ndsrun> ")
	term.enter("FROM a;\n", "x;y\n(1 row)\n", " ms\ndsrun> ")
	term.enter(ctrlD)
	term.ends("exit status 0")
}

func TestShellEditsAndRemembers(t *testing.T) {
	t.Parallel()
	const up, left = "\x1b[A", "\x1b[D"
	history := filepath.Join(t.TempDir(), "state", "history")
	env := []string{"DSRUN_HISTORY=" + history}
	term := startWith(t, env, "query", "--format", "csv")
	term.enter("SELECT 1 AS password;\n", "password\n1\n")
	term.enter("SELECT 2 -- two\nAS b;\n", "b\n2\n")
	term.enter("SELECT\n6 * 7;\n", "\n42\n")
	term.enter("quit\n")
	term.ends("exit status 0")
	if text, err := os.ReadFile(history); string(text) != "SELECT 2 -- two\nAS b;\nSELECT 6 * 7;\n" {
		t.Errorf("the history is %q, %v", text, err)
	}
	term = startWith(t, env, "query", "--format", "csv")
	term.enter("", "dsrun> ")
	term.enter(up+left+"0\n", "\n420\n")
	term.enter("quit\n")
	term.ends("exit status 0")
}

func TestShellCompletes(t *testing.T) {
	term := startOnTerminal(t, "query", "--format", "csv")
	term.enter("", "dsrun> ")
	term.enter(`CREATE TABLE products AS SELECT 7 AS price_gross, 6 AS price_net, 5 AS "Unit Size";`+"\n", " ms\ndsrun> ")
	term.enter("SEL\t", "SELECT")
	term.enter(" pri\t", "SELECT price_")
	term.enter("\t", "price_gross", "price_net")
	term.enter("n\t", "SELECT price_net")
	term.enter(", uni\t", `, "Unit Size"`)
	term.enter(" fro\t", " from")
	term.enter(" pro\t", "from products")
	term.enter(";\n", "\n6,5\n", "dsrun> ")
	term.enter("SELECT 1 AS pri\tFROM\tproducts, (SELECT 'a\tb');\n", "pri\n1\n", "dsrun> ") // as when it is pasted
	term.enter(".sch\t", ".schema")
	term.enter(" p\t", ".schema products")
	term.enter("\n", "CREATE TABLE products(price_gross INTEGER", "dsrun> ")
	term.enter(".nothing\n", "no command .nothing", "dsrun> ")
	term.enter(".timer off\nSELECT 6 * 7;\n", "\n42\ndsrun> ")
	term.enter(".exit\n")
	term.ends("exit status 0")
}

func TestShellOnADumbTerminal(t *testing.T) {
	t.Parallel()
	term := startWith(t, []string{"TERM=dumb"}, "query")
	term.enter("SELECT 'abandoned\n", "...> ")
	term.enter(ctrlC, "dsrun> ")
	term.enter("SELECT 6 * 7;\n", "42\n(1 row)\n", "dsrun> ")
	term.enter(ctrlD)
	term.ends("exit status 0")
}

// The bar has colour unless NO_COLOR is set.
func TestShellShowsTheArms(t *testing.T) {
	t.Parallel()
	const query = "SELECT sum(id) FROM 't.parquet';\n"
	device, host := strings.Repeat(deviceCell, 12), strings.Repeat(hostCell, 18)
	for noColour, want := range map[string]string{"1": device + host, "": "\x1b[32m" + device + "\x1b[m\x1b[33m" + host + "\x1b[m"} {
		term := startWith(t, []string{"DSRUN_HISTORY=", "NO_COLOR=" + noColour}, "query", "--device", "cpu", "--share", "0.4")
		term.enter(table+" TO 't.parquet';\n"+query, "499500", " ms  "+want+"  cpu 400 rows, duckdb 600 rows\n")
		term.enter("quit\n")
		term.ends("exit status 0")
	}
}

func TestTableFitsTheTerminal(t *testing.T) {
	term := startOnTerminal(t, "query", "SELECT 10 ** 10 AS n, repeat('語', 40) AS wide, repeat('x', 80) AS long, repeat('y', 30) AS last")
	term.enter("", "10000000000.0  語語語語語語語語語語…  xxxxxxxxxxxxxxxxxxxx…\n(1 row; 4 columns, 3 shown)\n")
	term.ends("exit status 0")
}

func TestShellQuits(t *testing.T) {
	term := startOnTerminal(t, "query", "--format", "csv")
	term.enter("SELECT 1 AS a, 2 AS b;\n", "a,b\n1,2\n")
	term.enter(".quit\n")
	term.ends("exit status 0")
}

func TestShellWritesNoFile(t *testing.T) {
	term := startOnTerminal(t, "query", "-o", "out.csv")
	term.enter("", "the shell prints text only")
	term.ends("exit status 2")
}

func TestCtrlCEndsAScriptByTheSignal(t *testing.T) {
	term := startOnTerminal(t, "query", endless)
	term.enter("", "(1 row)\n")
	term.enter(ctrlC)
	term.ends("signal: interrupt")
}

func TestCtrlCLeavesNoCopyOfText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.csv")
	if err := os.WriteFile(path, []byte("v\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	term := startOnTerminal(t, "query", "--format", "csv", "--table", "t="+path, "FROM t; FROM t; SELECT current_setting('temp_directory') AS spill;"+endless)
	term.enter("", "spill\n")
	spill, _ := term.screen.ReadString('\n')
	copies := filepath.Dir(filepath.Dir(strings.TrimSpace(spill))) + "/*/*.parquet"
	before, _ := filepath.Glob(copies)
	term.enter(ctrlC)
	term.ends("signal: interrupt")
	if after, _ := filepath.Glob(copies); len(before) != 1 || len(after) != 0 {
		t.Errorf("the copies were %q, and are %q", before, after)
	}
}

func TestTerminalGetsTheEndsOfALongTable(t *testing.T) {
	term := startOnTerminal(t, "query", "FROM range(1000)")
	term.enter("", "    19\n   ...\n   980\n", "   999\n(1,000 rows, 40 shown)\n")
	term.ends("exit status 0")
}

func TestTerminalGetsNoControlCharacters(t *testing.T) {
	for format, want := range map[string]string{"table": `\x1b[2J\u009b\r`, "csv": `\x1b[2J\u009b\r`, "json": `\u001B[2J\u009b\r`} {
		t.Run(format, func(t *testing.T) {
			term := startOnTerminal(t, "query", "--format", format, "SELECT '\x1b[2J\u009b\r' AS \"\x1b[2J\u009b\r\"")
			term.enter("", want, want)
			term.ends("exit status 0")
		})
	}
}

func TestTerminalGetsNoBinary(t *testing.T) {
	for _, flags := range []string{"--format parquet", "--format arrow -o /dev/tty"} {
		t.Run(flags, func(t *testing.T) {
			term := startOnTerminal(t, append([]string{"query", "SELECT 1"}, strings.Fields(flags)...)...)
			term.enter("", "is binary, and not for a terminal")
			term.ends("exit status 2")
		})
	}
}

// A consumer that advances has seen every row, and not only the two ends.
func TestAdvanceShowsAll(t *testing.T) {
	lake := filepath.Join(t.TempDir(), "lake")
	if out, err := exec.Command("dsrun", "write", lake, "t", "FROM range(100)").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	term := startOnTerminal(t, "delta", lake, "t", "--consumer", "c", "--advance")
	term.enter("", " 50 ", "(100 rows)")
	term.ends("exit status 0")
}
