import { badge, capital, make, moment } from "./page.js";

// One sighting's evidence, and the buttons that decide it.
export function describe(sighting, { decide, undo, back }) {
  const { id, pictures, candidates, run } = sighting, [top, ...others] = candidates;
  const image = (name, alt) => make("img", { src: `api/sightings/${id}/${name}`, alt, className: name.startsWith("crop") ? "pixels" : "" });
  const figure = (name, caption) => pictures.includes(name) && make("figure", {}, make("div", { className: name }, image(name, caption)), make("figcaption", {}, caption));
  const button = (className, words, key, onclick) => make("button", { className, onclick }, words, make("kbd", {}, key));
  const scored = (each) => [make("bdi", {}, each.person), ` ${each.score.toFixed(1)}`];
  const moments = pictures.filter((name) => /^crop[1-9]/.test(name));
  const facts = [
    ["Face", `${Math.round(sighting.face_px)} px wide, in view for ${(sighting.end_s - sighting.start_s).toFixed(1)} s`],
    ["False alarm", `${capital(sighting.odds)}.`],
    !sighting.person && ["Why no name", `${capital(sighting.reason)}.`],
    sighting.alerted && sighting.alerted !== sighting.person && ["Withdrawn", ["An early alert named ", make("bdi", {}, sighting.alerted), "."]],
    top && ["Best score", scored(top)],
    ["Runners-up", others.length ? others.flatMap((each, index) => [index && "; ", ...scored(each)]) : "No one else is on the list."],
    moments.length && ["Other moments", make("span", { className: "moments" }, moments.map((name) => image(name, "Another moment")))],
  ];
  const origin = [
    ["Track", `${sighting.track}${sighting.is_final ? "" : " (an alert: its track had not ended)"}`],
    sighting.sha256 && ["SHA-256", sighting.sha256],
    run && ["Models", run.models.join(", ")],
    run && ["Settings", Object.entries(run.settings).filter(([, value]) => value !== null).map(([name, value]) => `${name} ${value}`).join(", ")],
  ];
  const list = (pairs) => make("dl", {}, pairs.filter(Boolean).flatMap(([term, value]) => [make("dt", {}, term), make("dd", {}, value)]));
  const when = [sighting.start_time && moment(sighting.seen_at), sighting.sha256 && `${sighting.position} into the recording`].filter(Boolean).join(", ");
  return [
    make("button", { className: "back", onclick: back }, "← Sightings"),
    make("h2", {}, make("bdi", {}, sighting.person ?? capital(sighting.verdict)), (sighting.decision || sighting.person) && badge(sighting.decision ?? "unchecked")),
    make("p", { className: "soft" }, make("bdi", {}, sighting.source), ` · ${when}`),
    ...(pictures.length
      ? [
          make("div", { className: "figures" }, figure("crop0", "The camera's own pixels"), figure("reconstruction", "Reconstruction (an estimate)"), figure("portrait", `Enrolled: ${top?.person}`)),
          make("div", { className: "actions" },
            make("span", {}, "Is this ", make("bdi", {}, top?.person ?? "someone on the list"), "?"),
            button("yes", "Confirm", "Y", () => decide("confirmed")), button("no", "Reject", "N", () => decide("rejected")), button("", "Undo", "U", undo)),
        ]
      : [make("p", { className: "none" }, "No picture was kept: by default, only matches have them.")]),
    list(facts),
    make("details", {}, make("summary", {}, "How this was made"), list(origin)),
    make("p", { className: "soft keys" }, make("kbd", {}, "J"), " next · ", make("kbd", {}, "K"), " previous"),
  ];
}
