package trickle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These tests stand between the lake and the kernel, so that they see what SQLite does too.

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id         uint64
		pid, flags uint32
		call, arch uint32
		address    uint64
		args       [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// watched runs work on a thread of its own. Each time that it is about to sync a file, or to write at
// an offset as SQLite does, see is told, and may return an error for the call.
func watched(t *testing.T, work func(), see func(sync bool, descriptor string) syscall.Errno) {
	when := func(call uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jt: skip}
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, when(unix.SYS_FSYNC, 3), when(unix.SYS_FDATASYNC, 2), when(unix.SYS_PWRITE64, 1),
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}, {Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	var over atomic.Bool
	var refusal syscall.Errno
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer over.Store(true)
		runtime.LockOSThread()                               // and so the thread ends with the goroutine
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // if this fails, so does the next
		var listener uintptr
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		listener, _, refusal = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
		if refusal != 0 {
			return
		}
		go answer(int(listener), func(n notice) syscall.Errno {
			if over.Load() {
				return 0
			}
			return see(n.call != unix.SYS_PWRITE64, fmt.Sprintf("/proc/%d/fd/%d", n.pid, n.args[0]))
		})
		work()
	}()
	if <-done; refusal != 0 {
		t.Skip("this kernel does not let a process watch its own calls: ", refusal)
	}
}

// answer decides calls for as long as any thread has the filter.
func answer(listener int, decide func(notice) syscall.Errno) {
	defer unix.Close(listener)
	control := func(request uintptr, argument unsafe.Pointer) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), request, uintptr(argument))
		return errno == 0
	}
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err == nil && ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		// A call that a signal interrupts is made again.
		if n := new(notice); ready[0].Revents != 0 && control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)) {
			r := &response{id: n.id, errno: -int32(decide(*n))}
			if r.errno == 0 {
				r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			}
			control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(r))
		}
	}
}

// From some call on, every write and sync fails.
func TestCrashOnAFullDisk(t *testing.T) {
	onDiskOnly(t)
	inTurn(t, 83, func(t *testing.T, tr trial, folder string, at int) (struck bool, err error) {
		var calls atomic.Int64
		r := openRig(t, folder, Options{}, nil)
		watched(t, func() { err = tr.work(r) }, func(bool, string) syscall.Errno {
			if calls.Add(1) < int64(at) {
				return 0
			}
			return syscall.ENOSPC
		})
		return calls.Load() >= int64(at), err
	})
}

// platter is what a disk is sure to hold: each file and folder as it was when it was last synced.
type platter struct {
	files   map[uint64][]byte
	folders map[uint64]map[string]os.FileInfo
	// pinned keeps inodes from being used again. They are closed last, since that drops SQLite's locks.
	pinned map[uint64]*os.File
}

func inode(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (p *platter) sync(descriptor string) error {
	info, err := os.Stat(descriptor)
	if err != nil {
		return err
	}
	id := inode(info)
	if info.IsDir() {
		entries, err := os.ReadDir(descriptor)
		p.folders[id] = map[string]os.FileInfo{}
		for _, entry := range entries {
			info, failure := entry.Info()
			p.folders[id][entry.Name()], err = info, errors.Join(err, failure)
		}
		return err
	}
	if p.pinned[id] == nil {
		if p.pinned[id], err = os.Open(descriptor); err != nil {
			return err
		}
	}
	p.files[id], err = io.ReadAll(io.NewSectionReader(p.pinned[id], 0, info.Size()))
	return err
}

// restore writes out what a power cut would leave of a folder. At worst, removing a Parquet file has
// reached the disk at once.
func (p *platter) restore(id uint64, from, to string) error {
	err := os.MkdirAll(to, 0o777)
	for name, info := range p.folders[id] {
		if _, gone := os.Stat(filepath.Join(from, name)); info.IsDir() {
			err = errors.Join(err, p.restore(inode(info), filepath.Join(from, name), filepath.Join(to, name)))
		} else if gone == nil || !strings.HasSuffix(name, ".parquet") {
			err = errors.Join(err, os.WriteFile(filepath.Join(to, name), p.files[inode(info)], 0o666))
		}
	}
	return err
}

// The power is cut on both sides of every sync, and after every acknowledgement.
func TestCrashDropsUnsyncedWrites(t *testing.T) {
	onDiskOnly(t)
	parent, images := t.TempDir(), t.TempDir()
	root, err := os.Stat(parent)
	check(t, err)
	p := &platter{map[uint64][]byte{}, map[uint64]map[string]os.FileInfo{}, map[uint64]*os.File{}}
	type cut struct{ acknowledged, underWay int }
	var cuts []cut
	var now cut
	var failure error
	var guard sync.Mutex
	locked := func(do func()) { guard.Lock(); defer guard.Unlock(); do() }
	cutPower := func() {
		failure = errors.Join(failure, p.restore(inode(root), parent, filepath.Join(images, fmt.Sprint(len(cuts)))))
		cuts = append(cuts, now)
	}
	watched(t, func() {
		var l *Lake
		if l, err = Open(ctx, filepath.Join(parent, "lake"), Options{}); err != nil {
			return
		}
		r := &rig{Lake: l, t: t}
		r.forgetAtOnce()
		for turn := 1; turn <= either(3, 12) && err == nil; turn++ {
			locked(func() { now.underWay = 1 })
			_, err = r.takeTurn("writer")
			locked(func() { now = cut{turn, 0}; cutPower() })
			if turn%3 == 0 && err == nil {
				_, err = r.Checkpoint(ctx)
			}
		}
		err = errors.Join(err, l.Close())
		locked(cutPower)
	}, func(sync bool, descriptor string) syscall.Errno {
		if sync {
			locked(func() { cutPower(); failure = errors.Join(failure, p.sync(descriptor)); cutPower() })
		}
		return 0
	})
	for _, file := range p.pinned {
		file.Close()
	}
	check(t, errors.Join(err, failure))
	if len(cuts) < 40 {
		t.Fatalf("only %d cuts: the syncs were not seen", len(cuts))
	}
	for i := len(cuts) - 1; i >= 0; i -= either(5, 1) {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			l, err := Open(ctx, filepath.Join(images, fmt.Sprint(i), "lake"), Options{})
			check(t, err)
			(&rig{Lake: l, t: t}).survived(cuts[i].acknowledged, cuts[i].underWay)
			check(t, l.Close())
		})
	}
}
