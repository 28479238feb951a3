package jmsq.message;

import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;

/** A sequence of values, stored as a JSON array. For one thread at a time. */
public final class JmsqStreamMessage extends JmsqMessage implements StreamMessage {
  private static final int NOT_IN_BYTES = -1;

  final List<Object> entries = new ArrayList<>();
  private int position;
  private int bytesRead = NOT_IN_BYTES; // of the byte[] at the position

  private interface Conversion<T> {
    T apply(Object value) throws JMSException;
  }

  @Override
  Object body() throws MessageFormatException {
    throw new MessageFormatException("A StreamMessage must be read value by value.");
  }

  private Object current() throws JMSException {
    checkReadable();
    if (position >= entries.size()) {
      throw new MessageEOFException("The stream has no more values.");
    }
    return entries.get(position);
  }

  /** A read that fails leaves the position, so that the value can be read as another type. */
  private <T> T read(Conversion<T> conversion) throws JMSException {
    Object value = current();
    if (bytesRead != NOT_IN_BYTES) {
      throw new MessageFormatException("Call readBytes until the byte[] has been read to its end.");
    }
    T converted = conversion.apply(value);
    position++;
    return converted;
  }

  @Override
  public void clearBody() {
    reset();
    super.clearBody();
    entries.clear();
  }

  @Override
  public void reset() {
    bodyReadOnly = true;
    position = 0;
    bytesRead = NOT_IN_BYTES;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return read(Conversions::toBoolean);
  }

  @Override
  public byte readByte() throws JMSException {
    return read(Conversions::toByte);
  }

  @Override
  public short readShort() throws JMSException {
    return read(Conversions::toShort);
  }

  @Override
  public int readInt() throws JMSException {
    return read(Conversions::toInt);
  }

  @Override
  public long readLong() throws JMSException {
    return read(Conversions::toLong);
  }

  @Override
  public float readFloat() throws JMSException {
    return read(Conversions::toFloat);
  }

  @Override
  public double readDouble() throws JMSException {
    return read(Conversions::toDouble);
  }

  @Override
  public char readChar() throws JMSException {
    return read(Conversions::toChar);
  }

  @Override
  public String readString() throws JMSException {
    return read(Conversions::toText);
  }

  @Override
  public Object readObject() throws JMSException {
    return read(Conversions::copy);
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    byte[] value = Conversions.toBytes(current());
    int count = -1;
    if (value != null && bytesRead != value.length) {
      int start = Math.max(bytesRead, 0);
      count = Math.min(buffer.length, value.length - start);
      System.arraycopy(value, start, buffer, 0, count);
      bytesRead = start + count;
    }
    // A full buffer does not tell the caller that the value has ended, so it must call again.
    if (count < buffer.length) {
      position++;
      bytesRead = NOT_IN_BYTES;
    }
    return count;
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeLong(long value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeChar(char value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeString(String value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    writeObject(Conversions.slice(value, offset, length));
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    checkWritable();
    entries.add(Conversions.toEntry(value));
  }
}
