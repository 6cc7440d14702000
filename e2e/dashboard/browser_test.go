package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/sqlsync-io/sqlsync/internal/testdb"
	"github.com/sqlsync-io/sqlsync/internal/testnode"
)

// screenshotsVariable names a folder in which the tests leave pictures of what they saw.
const screenshotsVariable = "SQLSYNC_TEST_SCREENSHOTS"

func TestMain(m *testing.M) { testnode.Main(m) }

// browser is a tab of headless Chromium that says yes to every question. The test fails if a
// script throws, or if a page asks for anything beyond this machine.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not installed: run scripts/install-servers")
	}
	ctx, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(3*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(release)
	b := &browser{T: t}
	b.ctx, release = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *page.EventJavascriptDialogOpening:
			go func() {
				_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // a later wait fails
			}()
		case *runtime.EventExceptionThrown:
			t.Errorf("a script failed: %s", e.ExceptionDetails.Exception.Description)
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, "http://127.0.0.1:") && !strings.HasPrefix(e.Request.URL, "data:") {
				t.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	}))
	t.Cleanup(release)
	b.emulate("light", desktop)
	return b
}

func run[T any](b *browser, action chromedp.Action[T]) T {
	b.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.Fatal(err)
	}
	return result
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
}

// Widths of a window.
const desktop, phone = 1200, 375

func (b *browser) emulate(scheme string, width int64) {
	b.Helper()
	run(b, chromedp.EmulateViewport(width, 600))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.Fatal(err)
	}
}

func (b *browser) visit(addr string) { run(b, chromedp.Navigate("http://"+addr+"/")) }

func (b *browser) text(selector string) string {
	return evaluate[string](b, `document.querySelector(%q)?.innerText.replace(/\s+/g, " ") ?? ""`, selector)
}

// shows waits until an element's text holds all the phrases.
func (b *browser) shows(selector string, phrases ...string) {
	b.Helper()
	testdb.Eventually(b.T, fmt.Sprintf("%s to show %q", selector, phrases), func() error {
		text := b.text(selector)
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("the page shows: %s", b.text("body"))
			}
		}
		return nil
	})
}

func (b *browser) awaits(condition string) {
	b.Helper()
	testdb.Eventually(b.T, condition, func() error {
		if !evaluate[bool](b, "Boolean(%s)", condition) {
			return errors.New("the page shows: " + b.text("body"))
		}
		return nil
	})
}

// press waits for a button with the label, within an element, and clicks it.
func (b *browser) press(within, label string) {
	b.Helper()
	b.awaits(fmt.Sprintf(`[...document.querySelectorAll(%q)].find((b) => b.textContent === %q && !b.disabled && !b.click())`, within+" button", label))
}

func (b *browser) enter(selector, text string) {
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

// readable is a script that lists what is wrong with the page's looks: text with less than WCAG's
// contrast of 4.5 against the cards, and a page wider than the window.
const readable = `(() => {
	const luminance = (color) => color.match(/[\d.]+/g).slice(0, 3).map((v) => v / 255)
		.map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)).reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const back = luminance(getComputedStyle(document.querySelector(".card")).backgroundColor);
	const faults = [...document.body.querySelectorAll("*")].filter((e) => {
		const ink = luminance(getComputedStyle(e).color);
		return e.innerText && Math.max(ink / back, back / ink) < 4.5;
	}).map((e) => "faint: " + e.innerText);
	if (back < 0.5 !== matchMedia("(prefers-color-scheme: dark)").matches) faults.push("the wrong theme");
	if (document.documentElement.scrollWidth > innerWidth) faults.push("wider than the window");
	return faults;
})()`

// inspect checks the page in both themes, on a desktop and on a phone.
func (b *browser) inspect(name string) {
	b.Helper()
	for _, width := range []int64{phone, desktop} {
		for _, scheme := range []string{"dark", "light"} {
			b.emulate(scheme, width)
			if faults := evaluate[[]string](b, "%s", readable); len(faults) > 0 {
				b.Errorf("%s, %s, %d pixels wide: %q", name, scheme, width, faults)
			}
			if dir := os.Getenv(screenshotsVariable); dir != "" {
				file := filepath.Join(dir, fmt.Sprintf("%s-%s-%d.png", name, scheme, width))
				if err := os.WriteFile(file, run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
}
