package jmsq.message;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import jakarta.jms.MessageFormatException;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Writes Java values as one flat JSON object or array, and reads them back with their types.
 *
 * <p>Each value is written as SQL would expect it. Left to itself, a whole number reads back as an
 * Integer or, if it is too large, a Long, and any other number as a Double. Where that would be
 * wrong, a second JSON object, the <i>hints</i>, names the type under the value's key or index. A
 * hint that does not fit its value is ignored, since SQL may have changed the value.
 *
 * @param json the values
 * @param hints the hints, or null if none is needed
 */
record TypedJson(String json, String hints) {
  private static final JsonFactory JSON =
      JsonFactory.builder()
          .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxStringLength(Integer.MAX_VALUE)
                  .maxNumberLength(Integer.MAX_VALUE)
                  .maxNameLength(Integer.MAX_VALUE)
                  .build())
          .build();

  static TypedJson ofMap(Map<String, ?> values) throws MessageFormatException {
    Map<String, Object> plain = new LinkedHashMap<>();
    Map<String, Object> hints = new LinkedHashMap<>();
    for (Map.Entry<String, ?> entry : values.entrySet()) {
      if (!Escapes.isStorable(entry.getKey())) {
        throw new MessageFormatException(
            "The name \""
                + Escapes.escape(entry.getKey())
                + "\" has NUL or half a character, which PostgreSQL cannot store.");
      }
      plain.put(entry.getKey(), simplify(entry.getKey(), entry.getValue(), hints));
    }
    return new TypedJson(write(plain), hints.isEmpty() ? null : write(hints));
  }

  static TypedJson ofList(List<?> values) {
    List<Object> plain = new ArrayList<>();
    Map<String, Object> hints = new LinkedHashMap<>();
    for (Object value : values) {
      plain.add(simplify(Integer.toString(plain.size()), value, hints));
    }
    return new TypedJson(write(plain), hints.isEmpty() ? null : write(hints));
  }

  /** Adds a string to a JSON object that this class wrote. */
  static String with(String object, String key, String value) {
    String addition = write(Map.of(key, value));
    return object.substring(0, object.length() - 1) + "," + addition.substring(1);
  }

  /** The values in order, under their keys or indexes. */
  Map<String, Object> read() {
    Map<String, Object> types = Map.of();
    try {
      types = parse(hints, types);
    } catch (IOException e) {
      System.getLogger("jmsq")
          .log(System.Logger.Level.WARNING, "Ignoring a message's malformed type hints", e);
    }
    try {
      return parse(json, types);
    } catch (IOException e) {
      throw new UncheckedIOException("The server gave malformed JSON.", e);
    }
  }

  /** Gives a value that JSON has, and notes the hint that undoes the change. */
  private static Object simplify(String key, Object value, Map<String, Object> hints) {
    Object plain = value;
    String hint = null;
    if (value instanceof String text && !Escapes.isStorable(text)) {
      plain = Escapes.escape(text);
      hint = "escaped";
    } else if (value instanceof Character character) {
      String text = character.toString();
      plain = Escapes.isStorable(text) ? text : Escapes.escape(text);
      hint = "char";
    } else if (value instanceof byte[] bytes) {
      plain = Base64.getEncoder().encodeToString(bytes);
      hint = "bytes";
    } else if (value instanceof Float || value instanceof Double) {
      double number = ((Number) value).doubleValue();
      plain = Double.isFinite(number) ? value : value.toString();
      hint = fractionHint(value, number);
    } else if (value instanceof Long number && number == number.intValue()) {
      hint = "long";
    } else if (value instanceof Short) {
      hint = "short";
    } else if (value instanceof Byte) {
      hint = "byte";
    }
    if (hint != null) {
      hints.put(key, hint);
    }
    return plain;
  }

  /** jsonb drops an exponent, and the sign of a zero. */
  private static String fractionHint(Object value, double number) {
    String type = value instanceof Float ? "float" : "double";
    if (Double.compare(number, -0.0) == 0) {
      return "-0 " + type;
    }
    return value instanceof Double && Double.isFinite(number) && number != Math.rint(number)
        ? null
        : type;
  }

  private static String write(Object container) {
    StringWriter text = new StringWriter();
    try (JsonGenerator out = JSON.createGenerator(text)) {
      if (container instanceof Map<?, ?> map) {
        out.writeStartObject();
        for (Map.Entry<?, ?> entry : map.entrySet()) {
          out.writeObjectField((String) entry.getKey(), entry.getValue());
        }
        out.writeEndObject();
      } else {
        out.writeStartArray();
        for (Object value : (List<?>) container) {
          out.writeObject(value);
        }
        out.writeEndArray();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text.toString();
  }

  private static Map<String, Object> parse(String json, Map<String, Object> hints)
      throws IOException {
    Map<String, Object> values = new LinkedHashMap<>();
    if (json == null || json.equals("{}")) {
      return values;
    }
    try (JsonParser in = JSON.createParser(json)) {
      boolean isArray = in.nextToken() == JsonToken.START_ARRAY;
      for (JsonToken token = in.nextValue();
          token != null && token.isScalarValue();
          token = in.nextValue()) {
        String key = isArray ? Integer.toString(values.size()) : in.currentName();
        values.put(key, restore(token, in.getText(), hints.get(key)));
      }
    }
    return values;
  }

  private static Object restore(JsonToken token, String text, Object hint) {
    if (token == JsonToken.VALUE_NULL) {
      return null;
    }
    if (token.isBoolean()) {
      return token == JsonToken.VALUE_TRUE;
    }
    Object hinted = hint instanceof String type ? asHinted(text, type) : null;
    if (hinted != null) {
      return hinted;
    }
    if (token == JsonToken.VALUE_STRING) {
      return text;
    }
    Long whole = token == JsonToken.VALUE_NUMBER_INT ? (Long) asHinted(text, "long") : null;
    if (whole == null) {
      return Double.valueOf(text);
    }
    return whole == whole.intValue() ? (Object) whole.intValue() : (Object) whole;
  }

  /** The value as the type that a hint names, or null if it is not one. */
  private static Object asHinted(String text, String type) {
    try {
      return switch (type) {
        case "byte" -> Byte.valueOf(text);
        case "short" -> Short.valueOf(text);
        case "long" -> Long.valueOf(text);
        case "float" -> Float.valueOf(text);
        case "double" -> Double.valueOf(text);
        case "-0 float" -> Float.parseFloat(text) == 0 ? (Object) (-0f) : null;
        case "-0 double" -> Double.parseDouble(text) == 0 ? (Object) (-0d) : null;
        case "char" ->
            Escapes.unescape(text).length() == 1 ? Escapes.unescape(text).charAt(0) : null;
        case "bytes" -> Base64.getDecoder().decode(text);
        case "escaped" -> Escapes.unescape(text);
        default -> null;
      };
    } catch (IllegalArgumentException e) {
      return null;
    }
  }
}
