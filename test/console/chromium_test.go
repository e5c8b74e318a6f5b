package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/patchbay-mcp/patchbay/internal/expect"
	"github.com/patchbay-mcp/patchbay/internal/wire"
	"github.com/patchbay-mcp/patchbay/test/internal/harness"
)

// chromium is a headless browser, driven over the DevTools protocol by one goroutine.
type chromium struct {
	t       *testing.T
	socket  *websocket.Conn
	answers chan wire.JSON
	lastID  int
	// session is that of its tab.
	session string

	mu     sync.Mutex
	events []wire.JSON
}

var devTools = regexp.MustCompile(`DevTools listening on (ws://\S+)\s`)

// startChromium skips the test unless TEST_CHROMIUM names the program.
func startChromium(t *testing.T) *chromium {
	program := os.Getenv("TEST_CHROMIUM")
	if program == "" {
		t.Skip("set TEST_CHROMIUM to the path of Chromium")
	}
	// Its helpers may still be writing here when the test ends, which t.TempDir would take for a failure.
	profile, err := os.MkdirTemp("", "chromium")
	expect.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start otherwise
	}
	var log harness.Output
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, append(args, "about:blank")...)
	cmd.Stderr, cmd.WaitDelay = &log, 5*time.Second
	cmd.Env = append(os.Environ(), "XDG_CONFIG_HOME="+profile, "XDG_CACHE_HOME="+profile)
	t.Cleanup(kill)
	expect.Must(t, cmd.Start())
	exited := make(chan struct{})
	go func() { defer close(exited); _ = cmd.Wait() }()
	t.Cleanup(func() {
		defer time.AfterFunc(5*time.Second, kill).Stop()
		<-exited
	})
	harness.Eventually(t, "Chromium listens", func() bool {
		select {
		case <-exited:
			t.Fatalf("Chromium did not start:\n%s", &log)
		default:
		}
		return devTools.MatchString(log.String())
	})

	c := &chromium{t: t, answers: make(chan wire.JSON, 2)}
	c.socket, _, err = websocket.DefaultDialer.DialContext(harness.Context(t), found(t, devTools, log.String()), nil) //nolint:bodyclose // the socket owns it
	expect.Must(t, err)
	var reading sync.WaitGroup
	reading.Go(c.read)
	t.Cleanup(func() {
		_ = c.socket.WriteJSON(Map{"id": c.lastID + 1, "method": "Browser.close"}) // or else it is killed
		_ = c.socket.NetConn().SetReadDeadline(time.Now().Add(5 * time.Second))
		reading.Wait()
		_ = c.socket.Close()
	})
	tab := c.do("Target.createTarget", Map{"url": "about:blank"}).Get("targetId").Text()
	c.session = c.do("Target.attachToTarget", Map{"targetId": tab, "flatten": true}).Get("sessionId").Text()
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		c.do(domain+".enable", Map{})
	}
	c.do("Emulation.setFocusEmulationEnabled", Map{"enabled": true})
	c.resize(1280, 800)
	return c
}

func (c *chromium) read() {
	defer close(c.answers)
	for {
		_, text, err := c.socket.ReadMessage()
		if err != nil {
			return
		} else if message := wire.JSON(text); message.Get("id") != "" {
			c.answers <- message
		} else {
			c.mu.Lock()
			c.events = append(c.events, message)
			c.mu.Unlock()
		}
	}
}

// try returns a command's whole answer.
func (c *chromium) try(method string, params Map) wire.JSON {
	c.t.Helper()
	c.lastID++
	command := Map{"id": c.lastID, "method": method, "params": params}
	if c.session != "" {
		command["sessionId"] = c.session
	}
	expect.Must(c.t, c.socket.WriteJSON(command))
	return harness.Receive(c.t, "the answer to "+method, c.answers)
}

func (c *chromium) do(method string, params Map) wire.JSON {
	c.t.Helper()
	answer := c.try(method, params)
	if answer.Get("result") == "" {
		c.t.Fatalf("%s %v: %s", method, params, answer)
	}
	return answer.Get("result")
}

// seen returns the parameters of each event of one kind so far.
func (c *chromium) seen(method string) (params []wire.JSON) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.events {
		if event.Get("method").Text() == method {
			params = append(params, event.Get("params"))
		}
	}
	return params
}

// script puts texts into an expression, as literals.
func script(format string, texts ...string) string {
	var literals []any
	for _, text := range texts {
		literal, _ := json.Marshal(text) // any string can be written
		literals = append(literals, literal)
	}
	return fmt.Sprintf(format, literals...)
}

func (c *chromium) eval(expression string) wire.JSON {
	c.t.Helper()
	result := c.do("Runtime.evaluate", Map{"expression": expression, "returnByValue": true, "awaitPromise": true})
	if failure := result.Get("exceptionDetails"); failure != "" {
		c.t.Fatalf("%s: %s", expression, failure)
	}
	return result.Get("result").Get("value")
}

// await returns once a page has loaded in which condition holds.
func (c *chromium) await(condition string) {
	c.t.Helper()
	expression := `document.readyState === "complete" && !!(` + condition + `) || location.href + "\n" + document.body.innerText`
	var last wire.JSON
	for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		// Between two pages this fails.
		if last = c.try("Runtime.evaluate", Map{"expression": expression}).Get("result").Get("result").Get("value"); last == wire.True {
			return
		}
	}
	c.t.Fatalf("%s does not come true at %s", condition, last.Text())
}

func (c *chromium) awaitText(text string) {
	c.t.Helper()
	c.await(script(`document.body.innerText.includes(%s)`, text))
}

// leave does something that leads to another page, and waits for that.
func (c *chromium) leave(act func()) {
	c.t.Helper()
	c.eval(`window.former = true`)
	act()
	c.await(`!window.former`)
}

func (c *chromium) open(address string) {
	c.t.Helper()
	c.leave(func() { c.do("Page.navigate", Map{"url": address}) })
}

func (c *chromium) resize(width, height int) {
	c.do("Emulation.setDeviceMetricsOverride", Map{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// click uses the mouse on the first element that matches a selector and has a text.
func (c *chromium) click(selector, text string) {
	c.t.Helper()
	at := c.eval(script(`{
		const element = [...document.querySelectorAll(%s)].find((e) => e.innerText.includes(%s));
		element.scrollIntoView({block: "center"});
		const box = element.getClientRects()[0];
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector, text)).Elements()
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		c.do("Input.dispatchMouseEvent", Map{"type": kind, "x": json.Number(at[0]), "y": json.Number(at[1]), "button": "left", "clickCount": 1})
	}
}

// follow is click for a link, or a button of a form.
func (c *chromium) follow(selector, text string) {
	c.t.Helper()
	c.leave(func() { c.click(selector, text) })
}

func (c *chromium) write(text string) { c.do("Input.insertText", Map{"text": text}) }

func (c *chromium) press(key string) {
	code := map[string]int{"Tab": '\t', "Enter": '\r'}[key]
	for _, kind := range []string{"keyDown", "keyUp"} {
		c.do("Input.dispatchKeyEvent", Map{"type": kind, "key": key, "code": key, "windowsVirtualKeyCode": code, "text": string(rune(code))})
	}
}

// tabTo presses Tab until an element has the focus, which must then show.
func (c *chromium) tabTo(selector, text string) {
	c.t.Helper()
	arrived := script(`document.activeElement.matches(%s) && document.activeElement.innerText.includes(%s)`, selector, text)
	for range 60 {
		if c.eval(arrived) == wire.True {
			expect.Equal(c.t, "the outline of "+selector, c.eval(`getComputedStyle(document.activeElement).outlineStyle`).Text(), "solid")
			return
		}
		c.press("Tab")
	}
	c.t.Fatalf("Tab does not reach %s %q", selector, text)
}

// complaints returns each script error, policy violation, dialog, missing file and request beyond origin so far.
func (c *chromium) complaints(origin string) (found []string) {
	for _, method := range []string{"Runtime.exceptionThrown", "Page.javascriptDialogOpening"} {
		for _, event := range c.seen(method) {
			found = append(found, string(event))
		}
	}
	for _, event := range c.seen("Log.entryAdded") {
		// A page may have a status such as 401.
		entry := event.Get("entry")
		if entry.Get("level").Text() == "error" && (entry.Get("source").Text() != "network" || strings.Contains(entry.Get("url").Text(), "/static/")) {
			found = append(found, entry.Get("text").Text()+" "+entry.Get("url").Text())
		}
	}
	for _, event := range c.seen("Network.requestWillBeSent") {
		if address := event.Get("request").Get("url").Text(); !strings.HasPrefix(address, origin+"/") && !strings.HasPrefix(address, "data:") {
			found = append(found, "a request for "+address)
		}
	}
	return found
}

// forget drops the events so far.
func (c *chromium) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = nil
}
