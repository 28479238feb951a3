package jmsq.message;

import jakarta.jms.MessageFormatException;
import java.util.Arrays;
import java.util.Objects;

/** The standard's table of which type can be read as which. Null reads as a null String does. */
final class Conversions {
  private Conversions() {}

  static boolean isPropertyValue(Object value) {
    return value == null
        || value instanceof String
        || value instanceof Boolean
        || value instanceof Integer
        || value instanceof Long
        || value instanceof Double
        || value instanceof Float
        || value instanceof Short
        || value instanceof Byte;
  }

  /** A value for a map or stream, copied if it could change. */
  static Object toEntry(Object value) throws MessageFormatException {
    if (isPropertyValue(value) || value instanceof Character || value instanceof byte[]) {
      return copy(value);
    }
    throw new MessageFormatException(
        "A message's body cannot hold a "
            + value.getClass().getName()
            + ". Use a primitive, a String or a byte[].");
  }

  static Object copy(Object value) {
    return value instanceof byte[] bytes ? bytes.clone() : value;
  }

  static byte[] slice(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    return Arrays.copyOfRange(bytes, offset, offset + length);
  }

  static boolean toBoolean(Object value) throws MessageFormatException {
    return value instanceof Boolean flag ? flag : Boolean.parseBoolean(text(value, "boolean"));
  }

  static byte toByte(Object value) throws MessageFormatException {
    return value instanceof Byte number ? number : Byte.parseByte(text(value, "byte"));
  }

  static short toShort(Object value) throws MessageFormatException {
    return value instanceof Short || value instanceof Byte
        ? ((Number) value).shortValue()
        : Short.parseShort(text(value, "short"));
  }

  static int toInt(Object value) throws MessageFormatException {
    return fitsInt(value) ? ((Number) value).intValue() : Integer.parseInt(text(value, "int"));
  }

  static long toLong(Object value) throws MessageFormatException {
    return value instanceof Long || fitsInt(value)
        ? ((Number) value).longValue()
        : Long.parseLong(text(value, "long"));
  }

  static float toFloat(Object value) throws MessageFormatException {
    return value instanceof Float number ? number : Float.parseFloat(text(value, "float"));
  }

  static double toDouble(Object value) throws MessageFormatException {
    return value instanceof Double || value instanceof Float
        ? ((Number) value).doubleValue()
        : Double.parseDouble(text(value, "double"));
  }

  static char toChar(Object value) throws MessageFormatException {
    if (value == null) {
      throw new NullPointerException("Null cannot be read as a char.");
    }
    if (value instanceof Character character) {
      return character;
    }
    throw mismatch(value, "char");
  }

  static String toText(Object value) throws MessageFormatException {
    if (value instanceof byte[]) {
      throw mismatch(value, "String");
    }
    return value == null ? null : value.toString();
  }

  static byte[] toBytes(Object value) throws MessageFormatException {
    if (value == null || value instanceof byte[]) {
      return (byte[]) value;
    }
    throw mismatch(value, "byte[]");
  }

  private static boolean fitsInt(Object value) {
    return value instanceof Integer || value instanceof Short || value instanceof Byte;
  }

  private static String text(Object value, String wanted) throws MessageFormatException {
    if (value == null || value instanceof String) {
      return (String) value;
    }
    throw mismatch(value, wanted);
  }

  private static MessageFormatException mismatch(Object value, String wanted) {
    return new MessageFormatException(
        "A value of type "
            + value.getClass().getSimpleName()
            + " cannot be read as "
            + wanted
            + ".");
  }
}
