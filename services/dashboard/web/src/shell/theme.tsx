import { Moon, Sun, SunMoon } from "lucide-preact";
import { stored } from "../state/stored";
import { Button } from "../ui/controls";

/** Empty follows the system. */
const theme = stored("theme");
theme.subscribe((scheme) => {
  document.documentElement.style.colorScheme = scheme;
});

export function ThemeButton() {
  const [icon, next] =
    theme.value === "light" ? [Sun, "dark"] : theme.value ? [Moon, ""] : [SunMoon, "light"];
  const change = () => {
    theme.value = next;
  };
  return <Button icon={icon} kind="quiet" label={`Theme: ${theme.value || "system"}`} onClick={change} />;
}
