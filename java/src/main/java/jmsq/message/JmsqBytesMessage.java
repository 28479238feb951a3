package jmsq.message;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.Objects;
import jmsq.sql.Errors;

/** Bytes, in the format of DataOutput, stored as bytea. For one thread at a time. */
public final class JmsqBytesMessage extends JmsqMessage implements BytesMessage {
  private final ByteArrayOutputStream written = new ByteArrayOutputStream();
  private byte[] content; // once it is read-only
  private ByteArrayInputStream unread;

  private interface Read<T> {
    T from(DataInput in) throws IOException;
  }

  private interface Write {
    void to(DataOutput out) throws IOException;
  }

  /** Makes it read-only, with these bytes. */
  void load(byte[] bytes) {
    content = bytes;
    unread = new ByteArrayInputStream(bytes);
    bodyReadOnly = true;
  }

  byte[] bytes() {
    return bodyReadOnly ? content : written.toByteArray();
  }

  @Override
  Object body() {
    byte[] bytes = bytes();
    return bytes.length == 0 ? null : bytes.clone();
  }

  /** A read that fails leaves the position. */
  private <T> T read(Read<T> read) throws JMSException {
    checkReadable();
    unread.mark(0);
    try {
      return read.from(new DataInputStream(unread));
    } catch (IOException e) {
      unread.reset();
      throw Errors.causedBy(
          e instanceof EOFException
              ? new MessageEOFException("The body has too few bytes left.")
              : new MessageFormatException(e.getMessage()),
          e);
    }
  }

  private void write(Write write) throws JMSException {
    checkWritable();
    try {
      write.to(new DataOutputStream(written));
    } catch (IOException e) {
      throw Errors.causedBy(new MessageFormatException(e.getMessage()), e);
    }
  }

  @Override
  public <T> T getBody(Class<T> wanted) throws JMSException {
    reset();
    return super.getBody(wanted);
  }

  @Override
  public void clearBody() {
    super.clearBody();
    written.reset();
    content = null;
    unread = null;
  }

  @Override
  public void reset() {
    load(bytes());
  }

  @Override
  public long getBodyLength() throws JMSException {
    checkReadable();
    return content.length;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return read(DataInput::readBoolean);
  }

  @Override
  public byte readByte() throws JMSException {
    return read(DataInput::readByte);
  }

  @Override
  public short readShort() throws JMSException {
    return read(DataInput::readShort);
  }

  @Override
  public int readInt() throws JMSException {
    return read(DataInput::readInt);
  }

  @Override
  public long readLong() throws JMSException {
    return read(DataInput::readLong);
  }

  @Override
  public float readFloat() throws JMSException {
    return read(DataInput::readFloat);
  }

  @Override
  public double readDouble() throws JMSException {
    return read(DataInput::readDouble);
  }

  @Override
  public char readChar() throws JMSException {
    return read(DataInput::readChar);
  }

  @Override
  public String readUTF() throws JMSException {
    return read(DataInput::readUTF);
  }

  @Override
  public int readUnsignedByte() throws JMSException {
    return read(DataInput::readUnsignedByte);
  }

  @Override
  public int readUnsignedShort() throws JMSException {
    return read(DataInput::readUnsignedShort);
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    return readBytes(buffer, buffer.length);
  }

  @Override
  public int readBytes(byte[] buffer, int length) throws JMSException {
    checkReadable();
    return unread.read(buffer, 0, length);
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    write(out -> out.writeBoolean(value));
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    write(out -> out.writeByte(value));
  }

  @Override
  public void writeShort(short value) throws JMSException {
    write(out -> out.writeShort(value));
  }

  @Override
  public void writeInt(int value) throws JMSException {
    write(out -> out.writeInt(value));
  }

  @Override
  public void writeLong(long value) throws JMSException {
    write(out -> out.writeLong(value));
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    write(out -> out.writeFloat(value));
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    write(out -> out.writeDouble(value));
  }

  @Override
  public void writeChar(char value) throws JMSException {
    write(out -> out.writeChar(value));
  }

  @Override
  public void writeUTF(String value) throws JMSException {
    write(out -> out.writeUTF(value));
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    write(out -> out.write(value));
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    write(out -> out.write(value, offset, length));
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    Objects.requireNonNull(value, "A BytesMessage cannot hold null.");
    Object entry = Conversions.toEntry(value);
    if (entry instanceof Boolean flag) {
      writeBoolean(flag);
    } else if (entry instanceof Byte number) {
      writeByte(number);
    } else if (entry instanceof Short number) {
      writeShort(number);
    } else if (entry instanceof Integer number) {
      writeInt(number);
    } else if (entry instanceof Long number) {
      writeLong(number);
    } else if (entry instanceof Float number) {
      writeFloat(number);
    } else if (entry instanceof Double number) {
      writeDouble(number);
    } else if (entry instanceof Character character) {
      writeChar(character);
    } else if (entry instanceof String text) {
      writeUTF(text);
    } else {
      writeBytes((byte[]) entry);
    }
  }
}
