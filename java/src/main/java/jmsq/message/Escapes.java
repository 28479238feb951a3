package jmsq.message;

import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Carries the strings that PostgreSQL's text cannot: those with NUL or half a surrogate pair. */
public final class Escapes {
  private static final Pattern ESCAPE = Pattern.compile("\\\\u([0-9a-f]{4})");

  private Escapes() {}

  /** Whether PostgreSQL would store a string unchanged. */
  public static boolean isStorable(String text) {
    for (int i = 0; i < text.length(); ) {
      int point = text.codePointAt(i);
      if (!isStorable(point)) {
        return false;
      }
      i += Character.charCount(point);
    }
    return true;
  }

  private static boolean isStorable(int point) {
    return point != 0 && (point < Character.MIN_SURROGATE || point > Character.MAX_SURROGATE);
  }

  /** Writes those characters, and the backslash, as Java source would. */
  static String escape(String text) {
    StringBuilder escaped = new StringBuilder();
    text.codePoints()
        .forEach(
            point -> {
              if (isStorable(point) && point != '\\') {
                escaped.appendCodePoint(point);
              } else {
                escaped.append("\\u%04x".formatted(point));
              }
            });
    return escaped.toString();
  }

  static String unescape(String text) {
    return ESCAPE
        .matcher(text)
        .replaceAll(
            match ->
                Matcher.quoteReplacement(Character.toString(Integer.parseInt(match.group(1), 16))));
  }
}
