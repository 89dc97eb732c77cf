"""Helpers for the tests of reports."""

import json
import re


def data_in(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"), re.DOTALL)[1])


def figure(page, label):
    return page.locator(".figures > div", has_text=label).locator("dd").inner_text().replace("\xa0", " ")


def unfold(within, text):
    """Opens the first fold whose label has this text, by keyboard."""
    summary = within.locator("summary", has_text=text).first
    summary.press("Enter")
    fold = summary.locator("..")
    fold.locator("> div").wait_for()
    return fold


def unfold_all(page):
    while page.evaluate(
        "[...document.querySelectorAll('details:not([open])')].map((d) => d.reveal()).length"
    ):
        pass


def overflows(page):
    page.locator(".chart svg").first.wait_for()
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def tables_overflow(page):
    """Whether any table must be scrolled sideways."""
    return any(
        page.locator(".scroll").evaluate_all("(all) => all.map((box) => box.scrollWidth > box.clientWidth)")
    )


def weakest_contrast(page):
    """Of any text against what is behind it, as WCAG defines it."""
    return page.evaluate(r"""() => {
      const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
      const light = (colour) => {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
          .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
      };
      const behind = (node) => {
        const colour = getComputedStyle(node).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
      };
      const written = [...document.querySelectorAll("main *")]
        .filter((node) => [...node.childNodes].some((child) => child.data?.trim()));
      return Math.min(...written.map((node) => {
        const ink = getComputedStyle(node)[node.ownerSVGElement ? "fill" : "color"];
        const ratio = light(ink) / light(behind(node));
        return Math.max(ratio, 1 / ratio);
      }));
    }""")
